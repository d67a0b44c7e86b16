"""Who is told of a mention, and who is woken by one."""

import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mustered.files.mentions import mentions
from mustered.server import markup
from tests.support.imports import imports

TEAM = {"bo", "dev", "dev_ops"}
SAMPLES = {
    "@dev look": {"dev"},
    "(@Dev), @bo.": {"dev", "bo"},
    "_@dev_ and **@bo**": {"dev", "bo"},
    "> @dev said so": {"dev"},
    "- [ ] @dev": {"dev"},
    "@dev\\_ops": {"dev_ops"},
    "请@dev看看": {"dev"},
    "one ` tick\n@dev ``` @bo": {"dev", "bo"},
    "\\` @dev \\`": {"dev"},
    "npm i @dev/kit, or @dev/*": set(),
    "~~~\n@dev\n~~~": set(),
    "```\n@dev": set(),
    "    @dev": set(),
    "``a ` @dev`` `a\n@bo`": set(),
    "[@dev](https://example.com) [a](https://example.com '@bo') ![@dev](/a.png)": set(),
    "https://example.com/?by=@dev": set(),
    "[a]: https://example.com?@dev": set(),
    "ana@dev.example zoé@dev @dev@example.social @dev.example @devé": set(),
    "\\@dev &#64;bo": set(),
    "| a |\n|---|\n| b | @dev |": set(),
}
PIECES = [
    *("@dev", "@Bo", "@", "dev", "_ops", "/kit", ".", "é", "-", " ", " ", "\n", "\n\n", "    ", "> ", "- ", "- [ ] "),
    *("`", "``", "```", "~~~", "*", "_", "~~", "\\", "&#64;", "&#100;", "[", "![", "](a)", "]", "<", ">", "|", "WEB-1"),
    *("https://example.com/", "\n|-|\n", "# "),
]


def shown(text):
    page = html.unescape(markup.markdown(text, markup.Context("", {"WEB"}, TEAM)))
    return set(re.findall(r'<a href="/timeline\?by=([\w-]+)">', page))


def told(ws, by="bo"):
    ws.tick()
    return [n["ref"] for n in ws.do("get_inbox", by=by)["notices"][::-1] if n["kind"] == "mention"]


def woken(ws, agent="dev"):
    """The items, after which no run waits."""
    found = [ref for handle, ref in ws.queued() if handle == agent]
    ws.drain()
    return found


@pytest.fixture
def ws(request, ws):
    if "team" not in request.fixturenames:
        ws.add("bo")
    return ws


@pytest.mark.parametrize(("text", "meant"), SAMPLES.items())
def test_the_page_shows_a_mention_only_where_one_is_meant(text, meant):
    assert (shown(text), mentions(text) & TEAM) == (meant, meant)


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_whoever_the_page_shows_as_mentioned_is_addressed_and_nobody_else(text):
    assert mentions(text) & TEAM == shown(text)


def test_notices_and_wake_ups_follow_the_page(led):
    quiet, loud = led.new(assignee="ana"), led.new(assignee="ana")
    led.say(quiet, "npm i @dev/kit @bo/kit\n\n~~~\n@dev @bo\n~~~"), led.say(loud, "_@dev_ _@bo_")
    assert (told(led), woken(led)) == ([loud], [loud])


def test_a_mention_in_a_description_counts_once(led):
    ref = led.new(description="@bo and @dev, see this", assignee="ana")
    assert (told(led), woken(led)) == ([ref], [ref])
    for text in ("@bo and @dev, see that", "Nobody", "@dev, @bo"):
        led.update(ref, description=text)
        assert (told(led), woken(led)) == ([ref], [])
    led.do("delete_item", ref=ref), led.tick(), led.do("undo"), led.update(ref, description="@dev, @bo, @qa")
    assert led.queued() == [("qa", ref)]


def test_a_mention_that_is_typed_into_a_file_counts(led):
    edited, commented = led.new(assignee="ana"), led.new(assignee="ana")
    led.say(commented, "Hello"), led.tick()
    (path,) = led.file(commented).with_suffix("").iterdir()
    led.write(led.file(edited), led.file(edited).read_text() + "\n@bo @dev\n")
    led.replace(path, "Hello", "Hello @bo @dev")
    led.write("boards/WEB/idea.md", "---\nassignee: ana\n---\n# Idea\n\n@bo @dev\n"), led.commit()
    assert (sorted(told(led)), sorted(woken(led))) == ([edited, commented, "WEB-3"],) * 2


def test_an_agents_description_tells_a_person_and_wakes_no_other_agent(led):
    ref = led.new(description="@bo @dev", assignee="ana", by="pm")
    assert (told(led), woken(led)) == ([ref], [])


def test_what_was_imported_or_written_by_a_stranger_mentions_nobody(led):
    imports(led, "csv", "Title,Description,Assignee\nOld,@bo @dev,\n")
    led.write("boards/WEB/spam.md", "---\nassignee: ana\ncreated_by: eve (untrusted)\n---\n@bo @dev\n"), led.commit()
    led.tick()
    for ref in led.refs():
        led.update(ref, assignee="ana", description="@bo @dev, with a typo mended")
    assert (len(led.refs()), told(led), woken(led)) == (2, [], [])


def test_what_happened_before_the_first_pass_is_news_once(ws):
    ref = ws.new(assignee="ana")
    ws.say(ref, "@dev look, and @bo"), ws.new("Yours", assignee="bo"), ws.do("ask", ref=ref, question="Why?", to="bo")
    other = ws.new(assignee="ana", description="@dev")
    for _ in range(2):
        assert ws.queued() == [("dev", ref), ("dev", other)]
        assert [n["kind"] for n in ws.do("get_inbox", by="bo")["notices"]] == ["mention", "assignment"]


def test_a_move_by_hand_before_the_first_pass_releases_a_held_item(ws):
    ref = ws.new(assignee="ana")
    ws.hand_edit(ref, hold="imported"), ws.hand_edit(ref, status="in-progress"), ws.tick()
    assert ws.get(ref)["hold"] is None


def test_a_first_pass_leaves_old_mentions_alone(ws):
    old, new = ws.new(assignee="ana"), ws.new(assignee="ana")
    ws.say(old, "@dev @bo"), ws.wait(days=8), ws.say(new, "@dev @bo")
    assert (told(ws), woken(ws)) == ([new], [new])


def test_a_board_that_starts_a_new_history_mentions_nobody_again(ws):
    ws.say(ws.new(assignee="ana"), "@dev @bo")
    ws.git("reset", "-q", ws.git("commit-tree", "-m", "Start afresh", "HEAD^{tree}"))
    assert (told(ws), woken(ws)) == ([], [])


def test_a_new_leader_repeats_nothing_and_tells_what_came_after_the_old_one_fell_silent(team):
    ana, bo = team.ana, team.bo
    seen, missed = ana.new(assignee="ana"), ana.new(assignee="ana")
    ana.say(seen, "@dev"), ana.chore("daemon.heartbeat"), team.sync()
    bo.wait(hours=3), bo.say(missed, "@dev"), bo.do("sync"), bo.tick(take_over=True)
    assert woken(bo) == [missed]
