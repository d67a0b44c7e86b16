from playwright.sync_api import expect

from tests.support.project import Project, code_repository


def test_an_operator_takes_the_proposal_consents_and_tries_the_checks(ws, page, go, tmp_path):
    origin, _ = code_repository(tmp_path, Makefile="test:\n\ttrue\n")
    ws.do("set_sandbox", engine="off"), ws.do("set_repository", board="WEB", url=str(origin.path))
    go("/boards/WEB")
    page.get_by_role("link", name="See the proposed commands").click()
    checks, commands = page.locator("#checks-WEB"), page.get_by_label("Check commands")
    expect(commands).to_have_value("make test")
    expect(checks).to_contain_text("unchecked")
    gate = tmp_path / "gate"
    waiting = f"until [ -e {gate} ]; do sleep 0.1; done; echo '<b>'ro$((1+1))ken; false"
    commands.fill(f"true\n\n{waiting}\n")
    page.get_by_role("button", name="Use these commands").click()
    page.get_by_role("button", name="Run without a sandbox").click()
    page.locator("#confirm").get_by_role("button", name="Run without a sandbox").click()
    page.get_by_role("button", name="Try them now").dblclick()
    expect(checks).to_contain_text("Running on main")
    checks.get_by_role("button", name="Stop").click()
    expect(checks).to_contain_text("ana stopped it")
    page.get_by_role("button", name="Try them now").click()
    expect(checks).to_contain_text("Running on main")
    gate.touch()
    expect(checks.locator(".chip")).to_have_text(["passed", "failed"], timeout=60_000)
    expect(checks.locator("pre")).to_contain_text("<b>ro2ken")
    assert ws.do("list_repositories")["items"][0]["checks"] == ["true", waiting]


def test_a_pull_request_that_removes_a_test_says_so_and_leads_to_the_file(ws, page, go, tmp_path):
    project, ref = Project(ws, *code_repository(tmp_path, **{"test_a.py": "def test_sum():\n    pass\n"})), ws.new()
    ws.do("set_repository", board="WEB", url=str(project.origin.path), development="develop")
    project.push_by_hand(f"task/{ref}", "test_a.py", "\n"), ws.do("open_pull_request", ref=ref)
    go(f"/items/{ref}/pulls/1")
    expect(page.locator("#warnings li")).to_have_text("test_a.py loses 1 test: test_sum")
    page.locator("#warnings a").click()
    expect(page.locator('.diff-file[data-path="test_a.py"]')).to_contain_text("def test_sum")
