import re
import threading

from playwright.sync_api import expect

from tests.support.clone import eventually
from tests.support.connector import SECRET, hosting_service
from tests.support.services import call, model_service


def test_three_steps_take_a_new_user_to_a_working_agent(page, ws, stack):
    ws.do("update_settings", quiet_period=120), ws.new("Some day", status="backlog", priority="urgent")
    service = stack.enter_context(
        model_service(lambda turn: "Planned it" if turn.number else [call("comment", ref=turn.ref, body="On it")])
    )
    page.get_by_role("link", name="To a coding CLI or a model").click()
    page.locator("#by-model").evaluate("panel => panel.open = true")
    page.get_by_label("Kind of provider").select_option("OpenAI")
    page.get_by_label("Name for it").fill("llm"), page.get_by_label("Base URL").fill(f"{service.url}/v1")
    page.get_by_label("API key").fill("sk-test-0123456789")
    page.get_by_role("button", name="Add provider").click()
    page.get_by_label("Model", exact=True).fill("gpt-4o")
    page.get_by_role("button", name="Connect the model").click()
    expect(page.locator("#connect-all")).to_have_count(0)
    page.get_by_role("link", name="Acme WEB").click()
    page.get_by_role("button", name="Say what you need").click()
    page.get_by_label("Title of the new issue").fill("Dark mode")
    page.get_by_role("button", name="File issue").click()
    page.get_by_role("button", name="Start on WEB-2 now").click()
    expect(page.locator("#transcript .message")).to_contain_text("Planned it", timeout=60_000)
    expect(page.locator("#cost")).to_have_text("$0.0070")
    page.get_by_role("link", name="Acme WEB").click()
    expect(page.locator("#column-todo .card")).to_contain_text("1 comment")
    expect(page.locator("#steps")).to_have_count(0)


def test_a_connection_is_tested_and_a_live_run_is_steered_redirected_and_ended(page, go, ws, model, stack):
    thinking, released = threading.Event(), threading.Event()

    def script(turn):
        if "## WEB-1" not in turn.text:
            return "Hello"
        if turn.number:
            thinking.set()
        return released.wait(60) and "Late" if turn.number else [call("get_item", ref="WEB-1")]

    model(script), stack.callback(released.set)
    go("/agents/dev")
    page.get_by_role("button", name="Test").click()
    expect(page.locator("#transcript .message")).to_contain_text("Hello", timeout=60_000)
    go("/agents/dev/activity")
    ws.new(skill="db")
    page.get_by_role("link", name="dev on WEB-1").click()
    expect(page.locator("#transcript .board")).to_contain_text("Read WEB-1")
    assert thinking.wait(60)
    first = page.url
    page.get_by_label("Message").fill("Use the queue")
    page.get_by_role("button", name="Send").click()
    expect(page.locator("#unseen")).to_contain_text("Use the queue")
    expect(page.get_by_label("Message")).to_have_value("")
    page.get_by_label("Message").fill("Start again")
    page.get_by_role("button", name="Stop and redirect").click()
    expect(page).not_to_have_url(first)
    page.get_by_text("Read its briefing").click(timeout=60_000)
    expect(page.locator("#transcript .briefing blockquote").last).to_contain_text("Start again")
    page.get_by_role("button", name="End run").click()
    expect(page.locator("#summary")).to_contain_text("cancelled")


def test_a_connectors_call_is_approved_in_the_inbox(page, go, ws, model, stack):
    deployed = []
    model(lambda turn: "Done" if turn.number else [call("hosting__deploy", version="7")])
    go("/agents/dev/connectors")
    page.get_by_text("Add a connector of its own").click()
    url = stack.enter_context(hosting_service(deployed)) + "/mcp"
    for label, value in {"Connector name": "hosting", "MCP URL": url, "Header": "Authorization"}.items():
        page.get_by_label(label).fill(value)
    page.get_by_label("Its value").fill(SECRET)
    page.get_by_role("button", name="Add connector").click()
    expect(page.get_by_label("deploy")).to_have_value("off")
    page.get_by_label("deploy").select_option("Ask first")
    expect(page.get_by_role("button", name="Switch them on")).to_have_count(0)
    go("/inbox")
    ws.new(skill="db")
    expect(page.locator("#inbox pre")).to_have_text('{"version": "7"}', timeout=60_000)
    assert deployed == []
    page.get_by_role("button", name="Allow").click()
    eventually(lambda: deployed == ["7"])


def test_the_mcp_set_up_holds_a_working_key(page, go, served):
    go("/agents/qa")
    page.get_by_text("Your own MCP client").click()
    page.get_by_role("button", name="Make a key and show the set-up").click()
    expect(page.locator("#result pre")).to_contain_text(f"{served.url}/mcp")
    header = {"Authorization": re.search(r"Bearer [\w-]+", page.locator("#result pre").inner_text())[0]}
    assert served.http().get("/api/members/me", headers=header).json()["handle"] == "qa"
