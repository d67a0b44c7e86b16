from playwright.sync_api import expect

from tests.support.imports import imports
from tests.transfer.imports import samples


def test_a_file_is_previewed_imported_and_undone(ws, page, go):
    def upload(text):
        page.get_by_label("File", exact=True).set_input_files(
            {"name": "a.csv", "mimeType": "text/csv", "buffer": text.encode()}
        )
        page.get_by_role("button", name="Preview").click()

    go("/settings/import")
    page.locator("[name=kind]").select_option("Spreadsheet")
    upload("Title,Due\nA,01/02/2027\n")
    expect(page.locator("#refusal")).to_contain_text("day first or month first")
    expect(page.get_by_label("Dates like")).to_be_visible()

    upload(samples.SHEET + "4,<b>Odd</b>,,<i>Legal</i>,,,,,,,\n5,,,,,,,,,,\n")
    outcome = page.locator("#outcome")
    expect(outcome).to_contain_text("Nothing is saved yet. 4 new items")
    expect(outcome).to_contain_text("it has no Title")
    assert ws.refs(all=True) == []

    page.get_by_label("“<i>Legal</i>” goes to").select_option("Backlog")
    outcome.get_by_role("button", name="Import").click()
    expect(outcome).to_contain_text("Imported. 4 new items")
    assert ws.get("WEB-4")["status"] == "backlog"

    outcome.get_by_role("button", name="Undo").click()
    expect(outcome).to_contain_text("The import is undone")
    assert ws.refs(all=True) == []


def test_a_held_item_is_released_to_the_assignee_that_it_came_with(ws, page, go):
    imports(ws, "csv", "Title,Assignee\nA,ana\n")
    go("/items/WEB-1")
    page.get_by_role("button", name="Release to ana").click()
    expect(page.get_by_role("button", name="Release to ana")).to_be_hidden()
    assert ws.get("WEB-1")["hold"] is None
