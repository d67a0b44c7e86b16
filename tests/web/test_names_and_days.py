from datetime import datetime
from zoneinfo import ZoneInfo

from playwright.sync_api import expect


def test_a_reader_on_another_day_sees_the_workspaces_and_lands_on_a_new_skill_named_c_sharp(visit, served, ws):
    """The two zones are 25 hours apart, so they never share a day."""
    ws.do("update_settings", timezone="Pacific/Kiritimati")
    today = datetime.now(ZoneInfo("Pacific/Kiritimati"))
    ws.new(due=f"{today:%Y-%m-%d}")
    page = visit(served.signin, timezone_id="Pacific/Pago_Pago")
    page.clock.set_fixed_time(today)
    expect(page.locator("[data-due]")).to_have_text("due today")

    page.goto(f"{served.url}/skills")
    page.locator("#new-skill").evaluate("panel => panel.open = true")
    page.get_by_label("Name", exact=True).fill("c#"), page.get_by_label("Playbook").fill("Use records.")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".bar h1")).to_have_text("/c#")
