from playwright.sync_api import expect

from tests.support.project import code_repository


def test_an_operator_allows_and_forbids_a_submodule(ws, page, go, tmp_path):
    (origin, person), (lib, _) = code_repository(tmp_path), code_repository(tmp_path / "lib")
    ws.do("set_repository", board="WEB", url=str(origin.path))
    person.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(lib.path), "<b>lib")
    person.commit("Add a library"), person.git("push", "-q", "origin", "HEAD:main")
    ws.do("fetch_repository", board="WEB")
    go("/settings/repositories")
    expect(listed := page.locator("#submodules-WEB")).to_contain_text(f"<b>lib {lib.path} · not fetched")
    listed.get_by_role("button", name="Allow", exact=True).click()
    page.locator("#confirm").get_by_role("button", name="Allow").click()
    expect(listed).to_contain_text("allowed, with credentials")
    listed.get_by_role("button", name="Forbid").click()
    expect(listed).to_contain_text("not fetched")
