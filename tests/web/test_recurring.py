from playwright.sync_api import expect


def test_a_recurring_task_is_added_edited_paused_and_run_from_its_page(ws, page, go):
    go("/settings/boards")
    page.locator("#board-WEB").get_by_role("link", name="Recurring tasks").click()
    form = page.locator("#add-WEB")
    form.get_by_role("button", name="Add a recurring task").click()
    form.get_by_label("Title").fill("<b>Report</b> {weekday}")
    form.get_by_label("Schedule", exact=True).fill("0 0 31 2 *")
    expect(form.locator("output")).to_contain_text("never comes")
    form.get_by_label("Schedule", exact=True).fill("daily at 7:30")
    form.get_by_role("button", name="Weekdays").click()
    form.get_by_label("Time zone").fill("Asia/Kolkata")
    expect(form.locator("output strong")).to_have_text("Every weekday at 07:30 (Asia/Kolkata)")
    form.get_by_role("button", name="Add", exact=True).click()

    task = page.locator("#WEB-b-report-b")
    expect(task.locator(".title")).to_have_text("<b>Report</b> {weekday}")
    task.get_by_role("button", name="Edit").click()
    task.get_by_label("Assignee").select_option("ana")
    task.get_by_label("Skip while").check()
    ws.do("update_recurring", name="b-report-b", status="Backlog")
    task.get_by_role("button", name="Save").click()
    expect(task.locator(".meta")).to_contain_text("for ana")
    task.get_by_role("button", name="Pause").click()
    expect(task.locator(".meta")).to_contain_text("Paused")
    task.get_by_role("button", name="Run now").click()
    expect(page.locator("#toast")).to_contain_text("Filed WEB-1")
    assert (ws.get("WEB-1")["status"], ws.do("get_recurring", name="b-report-b")["skip_while_open"]) == (
        "backlog",
        True,
    )
    task.get_by_role("button", name="Edit").click()
    expect(task.get_by_label("Column")).to_have_value("backlog")
