from playwright.sync_api import expect

from tests.support.clone import eventually
from tests.support.project import Project, code_repository


def test_an_admin_hands_a_release_to_another_approver(ws, page, go, tmp_path):
    project = Project(ws, *code_repository(tmp_path))
    ws.add("bo"), ws.do("set_repository", board="WEB", url=str(project.origin.path), development="develop")
    project.push_by_hand("develop", "README", "New\n")
    release = ws.do("open_release", ref=(issue := ws.new()))
    go(f"/items/{release['approval']}/pulls/1")
    page.get_by_text("Have someone else approve it").click()
    page.get_by_label(f"Who approves {issue}").select_option("bo")
    page.get_by_role("button", name="Hand it over").click()
    expect(page.locator("#approvers")).to_have_text("It waits for bo or an admin.")
    eventually(lambda: ws.get(release["approval"])["assignee"] == "bo")  # The commit follows the state.
