from playwright.sync_api import expect

from tests.support.project import Project, code_repository


def test_a_commit_that_arrives_is_pointed_out_and_merged_with_the_rest(ws, page, go, tmp_path):
    project, ref = Project(ws, *code_repository(tmp_path)), ws.new()
    ws.do("set_repository", board="WEB", url=str(project.origin.path), development="develop")
    project.push_by_hand(f"task/{ref}", "app.py", "one\n"), ws.do("open_pull_request", ref=ref)
    go(f"/items/{ref}/pulls/1")
    expect(page.locator("#arrived")).to_be_hidden()
    project.push_by_hand(f"task/{ref}", "app.py", "two\n", "Second thoughts"), ws.do("fetch_repository", board="WEB")
    expect(page.locator("#pull")).to_contain_text("Second thoughts")
    page.get_by_role("button", name="Merge").click()
    page.locator("#confirm").get_by_role("button", name="Merge").wait_for()
    assert (page.locator("#arrived").is_visible(), "Second thoughts" in page.inner_text("#confirm")) == (True, True)
    page.locator("#confirm").get_by_role("button", name="Merge").click()
    expect(page.locator("#pull-1")).to_contain_text("merged")
    assert project.text("develop", "app.py").strip() == "two"
