from playwright.sync_api import expect

from mustered.store.state.records import CONNECTORS, PROVIDERS
from tests.support.connector import SECRET, hosting_service
from tests.support.records import stored


def test_a_provider_is_edited_and_its_key_stays_with_its_host(page, go, ws):
    ws.do("add_provider", name="llm", kind="openai", url="https://llm.example/v1", key="sk-test-0123456789")
    go("/settings/providers")
    panel = page.locator("#provider-llm")
    panel.get_by_text("Edit").click()
    panel.get_by_label("URL").fill("https://other.example/v1")
    panel.get_by_role("button", name="Save").click()
    expect(page.get_by_text("is not sent to another host")).to_be_visible()
    panel.get_by_label("URL").fill("https://llm.example/v2")
    panel.get_by_role("button", name="Save").click()
    expect(panel.locator(".heading")).to_contain_text("llm.example/v2")
    assert stored(ws, PROVIDERS, "llm")[1] == "sk-test-0123456789"


def test_an_agents_tab_changes_only_that_agent_and_settings_edit_the_connector(page, go, ws, served, stack):
    first, second = (stack.enter_context(hosting_service([])) + "/mcp" for _ in range(2))
    connector = {"name": "hosting", "url": first, "header": "Authorization", "secret": SECRET}
    served.http("ana").post("/api/connectors", json=connector).raise_for_status()
    ws.do("update_connector", name="hosting", enable=["dev", "qa"], ask=["deploy"])
    go("/agents/dev/connectors")
    page.get_by_label("deploy").select_option("On")
    expect(page.get_by_text("other agents: Ask first")).to_be_visible()
    go("/agents/qa/connectors")
    expect(page.get_by_label("deploy")).to_have_value("ask")
    go("/settings/connectors")
    panel = page.locator("#connector-hosting")
    panel.get_by_text("Edit its URL or credential").click()
    panel.get_by_label("URL").fill(second), panel.get_by_label("New value").fill(SECRET)
    panel.get_by_role("button", name="Save").click()
    expect(panel.locator(".heading")).to_contain_text(second)
    expect(panel.get_by_role("link", name="dev: On")).to_be_visible()
    assert stored(ws, CONNECTORS, "hosting")[1] == SECRET
