"""A list that is cut shows its total and leads to the rest."""

import re
from datetime import UTC, datetime

import pytest

from mustered.automation import schedule_list
from mustered.bundled import DATA
from mustered.store.session import DAEMON, Session
from mustered.store.state import notices, slots
from tests.support import chat, routines
from tests.support.pages import file_many, links, signed_in, words


@pytest.fixture
def browser(hosted):
    with signed_in(hosted) as browser:
        yield browser


def unfold(browser, path, name, row):
    """Follows Show more to the end. Returns what the first page says, and how many rows the first and last have."""
    first = last = browser.get(path).text
    said = re.search(rf'id="more-{name}".*?(Showing[^<]*)', first, re.DOTALL)
    while more := re.search(rf'id="more-{name}".*?(<a [^>]*>)', last, re.DOTALL):
        last = browser.get(links(more[1])[0]).text
    return said and said[1], *(len(re.findall(row, page)) for page in (first, last))


def test_items_on_every_page_that_lists_them(led, browser):
    file_many(led, 120, assignee="ana")
    assert unfold(browser, "/home", "work", 'id="row-') == ("Showing 10 of 120", 10, 120)
    for path, name in (("/inbox", "work"), ("/search?q=idea", "found")):
        assert unfold(browser, path, name, 'id="row-') == ("Showing 50 of 120", 50, 120)
    assert unfold(browser, "/boards/WEB", "todo", 'id="card-') == ("Showing 50 of 120", 50, 120)
    led.do("update_items", refs=[f"WEB-{n}" for n in range(1, 36)], status="done")
    assert unfold(browser, "/home", "shipped", 'id="shipped-') == ("Showing 10 of 35", 10, 35)
    home = led.do("get_overview", limit=2)
    assert [(len(home[name]), home[f"{name}_total"]) for name in ("work", "shipped")] == [(2, 85), (2, 35)]


def test_questions_do_not_hide_the_open_work(led, browser):
    led.new("Mine", assignee="ana")
    file_many(led, 51, assignee="ana", status="backlog")
    for file in led.path.glob("boards/WEB/**/*-idea.*.md"):
        file.write_text(file.read_text().replace("type: issue", "type: question"))
    led.commit()
    for path in ("/home", "/inbox"):
        assert "Mine" in words(browser.get(path).text)
        assert unfold(browser, path, "questions", 'id="question-')[2] == 51


def test_plans_that_wait(led, browser):
    file_many(led, 12, assignee="dev")
    led.do("update_board", board="WEB", plan_first=True)
    for path, shown in (("/home", 5), ("/inbox", 10)):
        assert unfold(browser, path, "plans", 'id="plan-') == (f"Showing {shown} of 12", shown, 12)


def test_notices_and_problems_with_their_counts_in_the_sidebar(led, browser):
    def tell(session):
        for n in range(60):
            kind = notices.NoticeKind.MENTION
            notices.tell(session.state, session.view.member("ana"), kind, "Psst", datetime.now(UTC), once=str(n))

    Session.run(led.workspace, DAEMON, tell)
    assert 'Inbox<span class="count">60<' in browser.get("/search").text
    assert unfold(browser, "/home", "notices", "Psst") == ("Showing 5 of 60", 5, 60)
    assert unfold(browser, "/inbox", "unread", "Psst") == ("Showing 50 of 60", 50, 60)
    assert "Showing 50 of 60 notices" in led.cli("inbox").stderr
    led.do("read_notices")
    assert unfold(browser, "/inbox", "read", "Psst") == ("Showing 50 of 60", 50, 60)

    ref = led.new()
    led.hand_edit(ref, blocked_by=str([f"WEB-{n}" for n in range(900, 1005)]))
    page = browser.get("/search").text
    assert ('Problems<span class="count">105<' in page, "and 104 more" in words(page)) == (True, True)
    assert unfold(browser, "/problems", "problems", "<article") == ("Showing 100 of 105", 100, 105)


def test_runs_firings_journals_and_chats(led, browser):
    chat.connect(led), chat.connect(led, "dev"), routines.add(led)
    ref = led.new(assignee="dev")
    for _ in range(2):
        led.do("start_run", ref=ref), routines.answer(led, "Looked.")
    led.update(ref, assignee="ana")
    for _ in range(2):
        routines.fire(led, routines.JOURNAL)
        thread = led.do("send_message", text="Hello")["id"]
    led.do("send_message", text="Again", thread=thread), routines.receipts(led)
    for path, name, row in (
        ("/agents/dev/activity", "runs", 'id="run-'),
        (f"/items/{ref}", "runs", 'id="run-'),
        ("/routines/digest", "firings", 'id="firing-'),
        ("/journals", "journals", 'id="journal-'),
        (f"/chat/{thread}", "threads", 'href="/chat/\\w+"'),
        (f"/chat/{thread}", "turns", 'id="turn-'),
    ):
        said, first, last = unfold(browser, f"{path}?n.{name}=1", name, row)
        assert (path, said, first, last > 1) == (path, f"Showing 1 of {last}", 1, True)


def test_the_slots_of_a_schedule(led, browser):
    led.do("create_recurring", title="Water", schedule="daily at 09:00")

    def miss(session):
        (key,) = (each.key for each in schedule_list.everything(session))
        for day in range(1, 26):
            slots.record(session.state, key, slots.Slot(f"2020-01-{day:02}T09:00:00Z", slots.Outcome.MISSED))

    Session.run(led.workspace, DAEMON, miss)
    assert unfold(browser, "/recurring", "WEB-water", ">Missed<") == ("Showing 20 of 25", 20, 25)


def test_no_template_cuts_a_list_in_a_way_of_its_own():
    for file in (DATA / "web/templates").glob("**/*.html"):
        text = file.read_text()
        assert not re.findall(r"\{% for [^%]*:-?\d*\] (?:%|if|\|)|\bcursor=\w", text), f"{file.name}: use lists.html"
        cut, told = (set(re.findall(rf'{call}\("([\w-]+)"', text)) for call in (r"\bfirst", r"(?:lists\.more|\brest)"))
        assert cut <= told, file.name
