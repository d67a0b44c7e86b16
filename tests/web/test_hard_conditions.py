"""Input survives rows that shift, a hasty second press, and a browser that keeps nothing."""

from dataclasses import replace

from playwright.sync_api import expect

from mustered.store.state import state
from mustered.store.state.records import CONNECTORS
from tests.support.browser import Held, intercept, until
from tests.support.connector import SECRET, hosting_service

NO_STORAGE = """for (const name of ["localStorage", "sessionStorage", "indexedDB"]) {
    Object.defineProperty(window, name, { get() { throw new DOMException("Access is denied", "SecurityError"); } });
}"""


def test_a_field_stays_in_its_row_when_a_row_before_it_goes(page, go, ws, served, stack):
    given = {"url": stack.enter_context(hosting_service([])) + "/mcp", "header": "Authorization", "secret": SECRET}
    served.http("ana").post("/api/connectors", json={"name": "hosting", **given}).raise_for_status()
    go("/settings/connectors")
    page.get_by_label("page.screenshot").focus()
    with state.opened(ws.workspace) as db:
        hosting = CONNECTORS.get(db, "hosting")
        CONNECTORS.put(db, "hosting", replace(hosting, tools=hosting.tools[1:]), SECRET)
    expect(page.locator("[data-sends]")).to_have_count(2)
    expect(page.get_by_label("page.screenshot")).to_be_focused()


def test_a_form_that_is_sent_again_before_the_page_is_fresh_does_not_undo_itself(page, go, ws):
    ws.do("add_provider", name="llm", kind="openai", url="http://127.0.0.1:9/v1", key="sk-test-0123456789")
    go("/settings/providers")
    panel, fetches, writes = page.locator("#provider-llm"), [], Held(page)
    intercept(page, "**/settings/providers", lambda route: fetches.append(route))
    panel.get_by_text("Edit").click(), panel.get_by_label("URL").fill("http://127.0.0.1:9/v2")
    page.keyboard.press("Control+Enter"), writes.release()
    expect(page.locator("#toast")).to_contain_text("Saved the provider llm")
    writes.is_open = False
    page.keyboard.press("Control+Enter")
    intercept(page, "**/settings/providers", lambda route: route.continue_())
    for route in until(page, lambda: fetches):
        route.continue_()
    expect(panel.get_by_label("URL")).to_have_value("http://127.0.0.1:9/v2")
    assert len(writes.routes) == 1


def test_an_issue_is_filed_with_its_picture_where_the_browser_keeps_nothing(page, ws):
    page.add_init_script(NO_STORAGE), page.reload()
    page.keyboard.press("c"), page.get_by_label("Title of the new issue").fill("Kept nowhere")
    expect(page.locator("#toast")).to_contain_text("this text is kept only while the page is open")
    page.locator("#new-item [data-attach]").set_input_files({"name": "a.png", "mimeType": "image/png", "buffer": b"a"})
    page.get_by_role("button", name="File issue").click()
    until(page, lambda: ws.refs() and "![" in ws.get("WEB-1")["description"])


def test_a_double_click_on_join_spends_the_invitation_once(visit, ws):
    ws.add("bo")
    page = visit(ws.do("invite_member", handle="bo")["url"])
    page.get_by_role("button", name="Join").wait_for()
    twice = """button => {
        const sent = [];
        addEventListener("submit", (event) => sent.push(!event.defaultPrevented));
        return button.click(), button.click(), sent;
    }"""
    assert page.get_by_role("button", name="Join").evaluate(twice) == [True, False]
    expect(page.locator("#board")).to_be_visible()
