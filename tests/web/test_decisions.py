"""Approving a plan and answering a question, as a person does in a browser."""

from playwright.sync_api import expect

from tests.support.clone import eventually


def test_a_plan_is_edited_in_place_and_approved_and_a_choice_takes_one_click(page, go, ws):
    page.keyboard.press("c")
    page.get_by_label("Title of the new issue").fill("Accounts")
    page.get_by_label("Plan first").check()
    page.get_by_role("button", name="File issue").click()
    eventually(ws.refs)
    ws.new("Table", by="pm", parent="WEB-1", skill="db")
    ws.new("API", by="pm", parent="WEB-1", skill="backend", blocked_by=["WEB-2"])
    ws.do("ask", by="pm", ref=ws.new("Hosting"), question="Where?", choices=["Fly", "Render"], recommended="Fly")
    go("/boards/WEB")
    expect(page.get_by_text("waiting on plan approval")).to_have_count(2)

    go("/inbox")
    plan, question = page.locator(".approval"), page.locator("[id^=question-]")
    expect(plan.get_by_text("dev starts at once")).to_have_count(1)
    plan.get_by_label("Who does WEB-3").select_option("lead")
    plan.get_by_role("button", name="Don't wait for WEB-2").click()
    expect(plan).to_contain_text("lead starts at once")
    plan.get_by_role("button", name="Approve and start").click()
    expect(plan).to_have_count(0)
    assert [ws.get(ref)["state"] for ref in ("WEB-2", "WEB-3")] == ["ready", "ready"]

    question.get_by_role("button", name="Fly (recommended)").wait_for()
    question.get_by_label("Answer to WEB-5").fill("What does each cost?")
    question.get_by_role("button", name="Only comment").click()
    expect(question.locator(".remark")).to_contain_text("What does each cost?")
    question.get_by_role("button", name="Render").click()
    expect(question).to_have_count(0)
    assert ws.get("WEB-5")["comments"][-1]["body"] == "Render"
