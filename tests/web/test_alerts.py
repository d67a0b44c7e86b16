from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.support.clone import eventually
from tests.support.telegram import TOKEN, telegram_service


def test_a_person_links_telegram_answers_there_sees_a_failure_and_goes_away(page, go, served, ws, stack):
    telegram = stack.enter_context(telegram_service())
    telegram.longest_poll = 25
    ws.add("bo")
    served.http("ana").put("/api/telegram", json={"token": TOKEN, "url": telegram.url}).raise_for_status()
    go("/settings/alerts")
    page.get_by_label("New token").fill(TOKEN)
    page.get_by_role("button", name="Replace the token").click()
    expect(page.get_by_text("Connected @acme_bot")).to_be_visible()
    page.get_by_role("button", name="Link Telegram").click()
    expect(page.locator("#result pre")).to_contain_text("t.me/acme_bot?start=")
    telegram.write(1, "/start " + page.locator("#result pre").inner_text().partition("start=")[2].split()[0])
    page.get_by_role("button", name="Done").click()
    expect(page.locator("#chat-telegram")).to_contain_text("User 1")

    ref = ws.do("ask", by="dev", ref=ws.new(assignee="dev"), question="Which?")["ref"]
    (asked,) = eventually(lambda: telegram.messages(1)[1:])
    assert asked["text"].endswith(f"\n\n{served.url}/items/{ref}")
    telegram.write(1, "That one", reply_to=asked)
    assert eventually(lambda: telegram.texts(1)[2:]) == [f"Answered {ref}."]

    telegram.blocked_by.add(1)
    page.get_by_role("button", name="Send a test message").click()
    expect(page.locator("#deliveries")).to_contain_text("bot was blocked by the user")
    page.get_by_role("button", name="Unlink Telegram").click()
    expect(page.locator("#deliveries")).to_have_count(0)

    page.get_by_label("Last day away").fill(f"{datetime.now(UTC) + timedelta(days=3):%F}")
    page.get_by_label("Delegate").select_option("bo")
    page.get_by_role("button", name="Mark me as away").click()
    expect(page.locator("#away")).to_contain_text("bo stands in")
    page.get_by_role("button", name="I am back").click()
    expect(page.get_by_label("Last day away")).to_be_visible()
    assert TOKEN not in served.logged() + page.content()
