"""A person reviews an agent's pull request on its page."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support import reset_links
from tests.support.clone import eventually
from tests.support.previews import allow_previews, open_preview
from tests.support.reset_links import AFTER, PAGE, TOKENS, VIEWS
from tests.support.sandboxes import needs_bubblewrap
from tests.support.services import call

MARKUP = "<img src=x onerror=alert(1)>"
FIXES = {
    TOKENS: ("days=1", "hours=1"),
    VIEWS: (', error="No account has that address"', ""),
    PAGE: ("Click here", "Forgot your password?"),
}


@pytest.fixture
def project(ws, tmp_path):
    return reset_links.in_review(ws, tmp_path)[0]


def file(page, path):
    return page.locator(f'.diff-file[data-path="{path}"]')


def number(page, path, line):
    page.locator(f'#tree a[data-path="{path}"]').dispatch_event("click")
    return file(page, path).locator(f'.diff-number[data-side="new"][data-line="{line}"]')


def press(page, name, within="#pull"):
    page.locator(within).get_by_role("button", name=name, exact=True).click()


def places(listed):
    return [(each["path"], each["start_line"], each["line"]) for each in listed]


def agents(turn):
    """Dev fixes only what its briefing quotes under a thread. Lead approves what it has read."""
    if turn.agent == "lead":
        if turn.number == 0:
            return [call("get_pull_request")]
        commit = json.loads(turn.request.json["messages"][-1]["content"].partition("\n")[0])["commit"]
        return [call("finish_review", summary="Each thread was dealt with.", approve=True, commit=commit)]
    briefing = "\n".join(each["content"] for each in turn.request.json["messages"] if each["role"] == "user")
    threads = re.findall(r"- Thread (\w+) \(unanswered\) on ([^:]+):(.*?)ana wrote", briefing, re.DOTALL)
    fixes = [(thread, path, *FIXES[path]) for thread, path, code in threads if FIXES[path][0] in code]
    if turn.number == 0:
        return [call("edit_file", path=path, old=old, new=new) for _, path, old, new in fixes]
    replies = [{"thread": thread, "text": f"Fixed in {path}."} for thread, path, *_ in fixes]
    return [call("finish_task", summary="All three are fixed.", message="Follow the review", replies=replies)]


@needs_bubblewrap
def test_a_person_asks_for_three_changes_reads_the_fixes_tries_the_app_and_approves(project, ws, page, go, model):
    ws.do("set_required_approval", board="WEB", always=True), allow_previews(ws), model(agents)
    go("/items/WEB-2/pulls/1")
    expect(page.locator("#task")).to_contain_text("A link expires in an hour")
    expect(page.locator(".diff-body:empty")).to_have_count(0)

    def write(text):
        page.locator(".composer textarea").fill(text), press(page, "Add to review", ".composer")
        expect(page.locator(".thread[data-state=draft]", has_text=text)).to_be_visible()
        expect(page.locator(".composer")).to_have_count(0)

    number(page, TOKENS, 8).click(), write("The task says an hour.")
    number(page, VIEWS, 15).hover(), page.mouse.down()
    file(page, VIEWS).locator('[data-side="new"][data-line="16"]').hover(), page.mouse.up()
    write("This tells anyone who has an account.")
    number(page, PAGE, 7).click(), write("Say where it leads.")
    for path in ("tests/test_reset.py", PAGE):
        file(page, path).get_by_label("Viewed").check()
    expect(page.locator("#progress")).to_have_text("2/6 viewed")
    assert ws.do("list_review_threads", ref="WEB-2")["threads"] == []

    page.locator("#open-review").click(), page.get_by_label("Summary of your review").fill("Three things.")
    press(page, "Request changes", "#review")
    expect(page.locator("#verdicts")).to_contain_text("changes requested by ana")
    threads = ws.do("list_review_threads", ref="WEB-2")["threads"]
    assert sorted(each["code"].count("\n") for each in threads) == [0, 0, 1]
    ws.do("connect_agent", handle="lead", runtime="builtin", provider="llm", model="gpt-4o")
    expect(page.locator("#queue")).to_contain_text("lead approved it", timeout=120_000)
    expect(page.locator("#progress")).to_have_text("1/6 viewed")

    page.get_by_role("link", name="Since my last review").click()
    expect(page.locator("#tree a .name")).to_have_text(["tokens.py", "views.py", "index.html"])
    for path, (old, new) in FIXES.items():
        page.locator(f'#tree a[data-path="{path}"]').click()
        expect(file(page, path).locator(".diff-code.removed")).to_contain_text([old])
        expect(file(page, path).locator(".diff-code.added")).to_contain_text([new])
        thread = file(page, path).locator(".diff-row:has(.added) + .diff-slots .thread")
        expect(thread).to_contain_text(f"Fixed in {path}.")
        thread.get_by_role("button", name="Resolve").click()
        expect(thread).to_have_attribute("data-state", "resolved")

    tab = open_preview(page)
    expect(tab.get_by_role("link")).to_have_text("Forgot your password?")
    tab.close()
    assert "LIFE" not in project.text("develop", TOKENS)
    page.locator("#open-review").click(), press(page, "Approve", "#review")
    expect(page.locator("#pull-head")).to_contain_text("merged", timeout=120_000)
    assert "hours=1" in project.text("develop", TOKENS)
    eventually(lambda: ws.get("WEB-2")["state"] == "done")


def test_what_is_typed_survives_and_stays_about_the_commit_that_was_read(project, ws, page, go):
    read = project.tip("task/WEB-2")
    go("/items/WEB-2/pulls/1")
    number(page, TOKENS, 6).click(), page.locator(".composer textarea").fill(MARKUP)
    file(page, TOKENS).locator('[data-side="new"][data-line="8"]').click(modifiers=["Shift"])
    expect(page.locator(".composer .lines")).to_have_text("Comment on lines 6–8")
    expect(page.locator(".composer textarea")).to_have_value(MARKUP)

    project.push_by_hand("task/WEB-2", TOKENS, "# New\n" + AFTER[TOKENS].replace("days", "hours"))
    ws.do("fetch_repository", board="WEB")
    expect(page.locator("#behind")).to_contain_text(f"still reading {read[:7]}")
    expect(page.locator("#merge button")).to_be_disabled()
    assert ("days=1" in file(page, TOKENS).inner_text(), page.locator("#review .approve").count()) == (True, 0)

    page.reload()
    expect(page.locator(".composer .lines")).to_contain_text(f"as it was at {read[:7]}")
    expect(page.locator(".composer textarea")).to_have_value(MARKUP)
    expect(file(page, TOKENS).locator(".diff-body")).to_contain_text("hours=1")
    press(page, "Comment now", ".composer")
    thread = file(page, TOKENS).locator(".diff-above .thread")
    expect(thread.locator(".quoted")).to_contain_text("days=1")
    expect(thread.locator(".shown .prose")).to_have_text(MARKUP)
    [stored] = ws.do("list_review_threads", ref="WEB-2")["threads"]
    assert (stored["commit"], stored["is_outdated"], places([stored])) == (read, True, [(TOKENS, 6, 8)])

    thread.get_by_label("Reply").fill("Half a thought")
    ws.add("bo"), ws.do("comment_on_code", by="bo", ref="WEB-2", thread=stored["id"], text="Me too.")
    expect(thread).to_contain_text("Me too.")
    page.get_by_role("button", name="Split").click()
    expect(file(page, TOKENS).locator(".split")).to_be_visible()
    expect(thread.get_by_label("Reply")).to_have_value("Half a thought")
    page.reload()
    expect(thread.get_by_label("Reply")).to_have_value("Half a thought")
    expect(file(page, TOKENS).locator(".split")).to_be_visible()


def test_keys_links_and_a_finger_reach_every_line(project, ws, page, go, visit):
    go("/items/WEB-2/pulls/1")
    keys, current, focused = page.keyboard, page.locator("#tree [aria-current]"), page.locator(":focus")
    expect(page.locator(".diff-body:empty")).to_have_count(0)
    keys.press("v")
    expect(current).to_contain_text("views.py")
    expect(page.locator("#tree .is-viewed")).to_contain_text("tokens.py")
    keys.press("]")
    expect(focused).to_have_attribute("data-line", "11")
    for key in ("ArrowDown", "ArrowDown", "Shift+ArrowDown", "y", "Enter"):
        keys.press(key)
    expect(page.locator(".composer textarea")).to_be_focused()
    link = page.evaluate("location.href")
    keys.type("By keys"), keys.press("Control+Enter")
    expect(focused).to_have_attribute("data-line", "14")
    keys.press("R"), keys.press("Control+Alt+Enter")
    expect(page.locator("#verdicts")).to_contain_text("changes requested by ana")
    expect(page.locator(".thread[data-state=open]")).to_contain_text("By keys")
    expect(page.locator("#review")).to_be_hidden()
    page.locator("#changes").press("n")
    expect(page.locator(".thread")).to_be_focused()
    keys.press("e")
    expect(page.locator(".thread")).to_have_attribute("data-state", "resolved")
    keys.press("/"), keys.type("CSS app")
    expect(page.locator(".diff-file:visible .diff-name")).to_have_text(["app/static/forms.css"])
    expect(page.locator("#tree .name:visible")).to_have_text(["app", "static", "forms.css"])
    page.locator(".switcher summary").click()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()

    size = {"width": 390, "height": 800}
    phone = visit(link, storage_state=page.context.storage_state(), viewport=size, has_touch=True)
    expect(phone.locator("[data-picked]")).to_have_count(2)
    expect(phone.locator("[data-picked]").last).to_be_in_viewport()
    phone.get_by_role("button", name="Files").tap(), phone.get_by_role("link", name="reset.txt").tap()
    lines = file(phone, "app/mails/reset.txt").locator(".diff-number[data-line]")
    lines.last.tap(), phone.locator(".composer").wait_for(), lines.first.tap()
    expect(phone.locator(".composer .lines")).to_have_text("Comment on lines 1–3")
    phone.locator(".composer textarea").fill("By finger"), press(phone, "Comment now", ".composer")
    expect(phone.locator(".thread[data-state=open]")).to_contain_text("By finger")
    threads = ws.do("list_review_threads", ref="WEB-2")["threads"]
    assert places(threads) == [(VIEWS, 13, 14), ("app/mails/reset.txt", 1, 3)]
