import re

from playwright.sync_api import expect

from tests.support import slack as side
from tests.support.chat import answer, connect


def test_chat_skills_and_slack_in_the_browser(page, go, ws):
    go("/chat")
    box = page.get_by_label("Message", exact=True)
    box.fill("/ex")
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_text([re.compile("/example Show what a skill")])
    page.keyboard.press("Enter"), page.keyboard.type("<b>hi</b>"), page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("not connected yet")
    expect(box).to_have_value("/example <b>hi</b>")

    connect(ws)
    expect(page.locator("#obstacle")).to_be_hidden()
    page.keyboard.press("Enter")
    expect(page.locator(".asked")).to_have_text("/example <b>hi</b>")
    box.fill("Typed meanwhile")
    answer(ws, "A **long** answer\n\n" * 40 + "The end")
    expect(page.get_by_text("The end")).to_be_in_viewport()
    expect(box).to_have_value("Typed meanwhile")
    box.press("Enter"), page.get_by_role("button", name="Stop").click()
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".progress")).to_have_text("Waiting for pm")
    page.get_by_role("button", name="Delete").click(), page.locator("dialog[open] .primary").click()
    expect(page.locator("#welcome")).to_be_visible()
    assert ws.do("list_threads")["items"] == []

    go("/skills")
    page.get_by_text("Add a skill").click()
    page.fill("#new-skill [name=skill]", "digest")
    page.get_by_label("Playbook").fill("# Write the digest"), page.get_by_role("button", name="Add").click()
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("The playbook for digest").fill("# Be brief"), page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("heading", name="Be brief")).to_be_visible()
    page.get_by_role("button", name="Run").click()
    expect(page.locator(".asked")).to_have_text("/digest")
    go("/skills/digest")
    page.get_by_role("button", name="Remove").click(), page.locator("dialog[open] .primary").click()
    expect(page.locator("#skill-example")).to_be_visible()
    assert ws.subject == "digest: remove the playbook"

    go("/settings")
    with page.expect_response("**/api/settings"):
        page.get_by_label("Who answers in chat").select_option("qa")
    assert ws.do("get_settings")["chat_agent"] == "qa"

    with side.socket_mode() as slack:
        go("/settings/slack")
        page.get_by_text("Not on slack.com").click(), page.get_by_label("The API's address").fill(slack.url)
        page.get_by_label("Bot token").fill(side.BOT_TOKEN), page.get_by_label("App token").fill(side.APP_TOKEN)
        page.get_by_role("button", name="Connect", exact=True).click()
        expect(page.locator("#state .chip")).to_have_text("listening")
        page.get_by_label("Channel id").fill("C0123456789"), page.get_by_role("button", name="Save").click()
        page.get_by_role("button", name="Post a test").click()
        expect(page.locator("#toast")).to_contain_text("Posted to C0123456789")
