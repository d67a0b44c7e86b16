"""Answering on Home, the tab's title, and the browser's notifications."""

import re

from playwright.sync_api import expect

from tests.support.browser import until
from tests.support.needs import for_review, with_code

NOTIFICATIONS = """
window.shown = [];
window.Notification = class {
    static get permission() { return localStorage.permission ?? "default" }
    static async requestPermission() { return localStorage.permission = "granted" }
    constructor(title, {body}) { shown.push(Object.assign(this, {title, body})) }
    close() {}
};
"""
"""A headless browser shows none."""
HIDE = """() => {
    Object.defineProperty(document, "hidden", {value: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""


def test_everything_is_answered_in_place_for_what_was_shown(ws, page, go, tmp_path):
    project = with_code(ws, tmp_path)
    ref, issue = for_review(project, "Greet"), ws.new("Planned", plan_first=True)
    task = ws.new("First", by="pm", parent=issue, assignee="dev")
    asked = ws.do("ask", by="pm", ref=ws.new(), question="Which host?", choices=["Ours", "Theirs"])["ref"]
    ws.new("Rotate keys", assignee="ana"), ws.drain()
    go("/home")
    expect(page).to_have_title("(3) Home · Mustered")
    expect(page.locator("#my-work .title")).to_have_text(["Rotate keys"])
    page.get_by_role("button", name="Theirs").click()
    expect(page).to_have_title("(2) Home · Mustered")
    page.get_by_role("button", name="Approve and start").click()
    expect(page).to_have_title("(1) Home · Mustered")
    assert (ws.get(asked)["comments"][0]["body"], ws.get(task)["hold"]) == ("Theirs", None)

    review = page.locator(f"#review-{ref}-1")
    review.get_by_role("textbox").fill("Good")
    expect(review.get_by_role("status")).to_be_hidden()
    project.push_by_hand(f"task/{ref}", "more.py", "three\n"), ws.do("fetch_repository", board="WEB")
    expect(review.get_by_role("status")).to_contain_text("This changed")
    expect(review).to_contain_text("2 files +3")
    review.get_by_role("button", name="Approve").click()
    review.get_by_role("button", name="Merge").click()
    page.locator("#confirm").get_by_role("button", name="Merge").click()
    expect(page.locator("#shipped .title")).to_have_text(["Greet"])
    (sent,) = ws.do("list_review_threads", ref=ref)["reviews"]
    assert (sent["text"], sent["commit"], page.url[-5:]) == ("Good", project.tip(f"task/{ref}"), "/home")

    run = ws.work("dev")["run"]["id"]
    expect(page.locator(f"#running #run-{run}")).to_contain_text(re.compile(r"First.*\d:\d\d", re.DOTALL))


def test_a_new_thing_is_notified_once_in_all_tabs_also_where_they_are_hidden(ws, page, go, served):
    def ask(question):
        return ws.do("ask", by="pm", ref=subject, question=question)["ref"]

    def shown():
        return [body for tab in tabs for body in tab.evaluate("shown.map(each => each.body)")]

    subject = ws.new(assignee="ana")
    ask("Old?")
    page.context.add_init_script(NOTIFICATIONS), page.context.clock.install()
    tabs = [page, page.context.new_page()]
    go("/home"), tabs[1].goto(f"{served.url}/search")
    assert page.evaluate("Notification.permission") == "default"
    page.get_by_role("button", name="Notify me").click()
    expect(page.locator("#notify-me")).to_have_text("Stop notifying me")
    ask("New?")
    until(page, shown)
    for tab in tabs:
        expect(tab).to_have_title(re.compile(r"^\(2\) \w"))
        tab.evaluate(HIDE)
    latest = ask("Unseen?")
    until(page, lambda: page.clock.fast_forward(5001) or len(shown()) > 1)
    for tab in tabs:
        until(page, lambda tab=tab: page.clock.fast_forward(5001) or re.match(r"\(3\) \w", tab.title()))
    until(page, lambda: not page.evaluate("navigator.locks.query().then(({held, pending}) => held[0] ?? pending[0])"))
    assert sorted(shown()) == ["New?", "Unseen?"]
    (notifier,) = (tab for tab in tabs if tab.evaluate("shown.at(-1)?.body") == "Unseen?")
    notifier.evaluate("() => void setTimeout(shown.at(-1).onclick)")
    notifier.wait_for_url(f"**/items/{latest}")
