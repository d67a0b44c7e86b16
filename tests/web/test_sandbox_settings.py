from playwright.sync_api import expect

from tests.support.clone import eventually
from tests.support.sandboxes import needs_bubblewrap


@needs_bubblewrap
def test_an_operator_sets_up_the_sandbox_and_connects_a_command_without_being_warned(page, go, ws, tmp_path):
    (folder := tmp_path / "my sdk").mkdir()
    go("/settings/sandbox")
    page.get_by_label("Commands may reach the internet").check()
    for label, value in {"Folder": str(folder), "Address": "http://localhost:3000/"}.items():
        page.get_by_label(label, exact=True).fill(value), page.keyboard.press("Enter")
    expect(page.locator("#settings .row code")).to_have_text([str(folder), "localhost:3000"])
    page.locator("#folders").get_by_role("button", name="Remove").click()
    eventually(lambda: [ws.do("get_sandbox")[key] for key in ("network", "folders")] == [True, []])
    go("/agents/dev")
    page.locator("#by-command").evaluate("panel => panel.open = true")
    page.get_by_label("Kind", exact=False).first.select_option("Plain command")
    page.get_by_role("textbox", name="Command").fill("true")
    page.get_by_role("button", name="Connect the CLI").click()
    expect(page.locator("#connected")).to_contain_text("in the sandbox")
