from playwright.sync_api import expect

from tests.support.project import Project, code_repository
from tests.support.proofs import check, land, proof_of


def test_a_proof_is_verified_and_its_checks_repeated_from_the_issues_page(short_path, ws, page, go, tmp_path):
    project = Project(ws, *code_repository(tmp_path))
    ws.do("set_repository", board="WEB", url=str(project.origin.path), development="develop")
    issue = ws.get(first := land(project))["parent"]
    check(ws, "test -f README"), land(project, project.task(parent=issue))
    go(f"/items/{issue}")
    expect(page.locator("#proof .chip")).to_have_text(["unchecked", "1 check passed"])
    page.get_by_role("link", name="Verify").click()
    expect(page.locator("#outcome")).to_contain_text("Found no mismatch in 2 proofs")
    page.get_by_role("button", name="Run the checks again").click()
    expect(page.locator("#repeat h2 .chip")).to_have_text("passed")
    project.origin.git("update-ref", "refs/heads/develop", proof_of(ws, first).commit)
    page.get_by_role("button", name="Fetch and verify").click()
    expect(page.locator("#landing-2 .points")).to_contain_text("is not on develop")
