from playwright.sync_api import expect


def test_a_milestone_is_planned_limited_and_measured_in_the_browser(ws, page, go):
    go("/boards/WEB/insights")
    expect(page.locator("#insights")).to_contain_text("No work in this period")
    go("/boards/WEB/milestones")
    page.locator("#new-milestone").get_by_label("Title").fill("<b>Beta</b>")
    page.locator("#new-milestone").get_by_label("Due").fill("2020-01-31")
    page.get_by_role("button", name="Add milestone").click()
    expect(page.locator(".milestone")).to_contain_text("overdue")
    planned, _ = ws.new("<i>Planned</i>", status="in-progress"), ws.new("Other", status="in-progress")

    go(f"/items/{planned}")
    with page.expect_response("**/api/items/*"):
        page.locator("#item").get_by_label("Milestone").select_option(label="<b>Beta</b>")
    go("/settings/boards")
    with page.expect_response("**/columns/*"):
        page.get_by_label("WIP limit of In progress").fill("1")
        page.keyboard.press("Tab")
    go("/boards/WEB")
    page.locator("#board").get_by_label("Milestone", exact=True).select_option(label="<b>Beta</b>")
    expect(page.locator(".card .title")).to_have_text(["<i>Planned</i>"])
    expect(page.locator("#column-in-progress .limit")).to_have_text("over limit 1")

    ws.do("create_board", key="OPS")
    go("/boards/WEB")
    page.get_by_role("button", name="New issue").click()
    dialog = page.locator("#new-item")
    dialog.get_by_label("Milestone").select_option(label="<b>Beta</b>")
    dialog.locator("[name=board]").select_option("OPS")
    expect(dialog.get_by_label("Milestone")).to_have_value("")
    dialog.locator("[name=board]").select_option("WEB")
    dialog.get_by_label("Milestone").select_option(label="<b>Beta</b>")
    dialog.get_by_label("Title of the new issue").fill("Filed in it")
    with page.expect_response("**/api/items") as filed:
        dialog.get_by_role("button", name="File issue").click()
    assert filed.value.json()["milestone"] == "b-beta-b"
    ws.do("delete_item", ref=filed.value.json()["ref"])

    ws.move(planned, "done")
    go("/boards/WEB/milestones")
    expect(page.locator(".milestone")).to_contain_text("1 of 1 done")
    go("/boards/WEB/insights?since=all")
    expect(page.locator("#finished strong")).to_have_text("1")
    # Of two items, one is done: its band is the lower half, and its bar fills an axis that ends at 1.
    assert page.locator("#flow polygon.done").get_attribute("points").startswith("0,50.0 ")
    assert page.locator("#throughput .chart .tone0").get_attribute("height") == "100.0%"
    page.get_by_role("link", name="Report").click()
    expect(page.locator("#report .prose")).to_contain_text("WEB-1 <i>Planned</i>")
    go("/boards/WEB/insights?since=soon")
    expect(page.locator(".callout")).to_have_text("“soon” is not a date.")
