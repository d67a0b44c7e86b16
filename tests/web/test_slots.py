from playwright.sync_api import expect

from tests.support.clone import eventually


def test_a_card_that_lacks_only_a_slot_leads_to_more_and_the_agent_shows_each_run(page, ws, go):
    ws.do("connect_agent", handle="dev", runtime="command", command=["sleep", "99"], unconfined=True, yes=True)
    refs = [ws.new(f"Task {n}", assignee="dev") for n in range(6)]
    offers = page.get_by_role("link", name="no free slot: add more")
    expect(offers).to_have_count(5)
    offers.first.click()
    page.get_by_role("spinbutton", name="Runs at once").fill("4")
    page.keyboard.press("Enter")
    expect(page.get_by_text("dev may have 4 runs at once")).to_be_visible()
    eventually(lambda: len(ws.runs("running")) == 4)
    ws.do("set_limits", limits=["concurrent_runs=3"])
    expect(page.locator("#ceiling")).to_contain_text("allows only 3 runs at once")
    go("/agents/dev/activity")
    expect(page.get_by_role("button", name="End run")).to_have_count(4)
    page.locator("#runs .row", has_text=refs[1]).get_by_role("button", name="End run").click()
    eventually(lambda: [run["ref"] for run in ws.runs("cancelled")] == [refs[1]])
