from playwright.sync_api import expect

from tests.support.github import github_service


def test_an_operator_creates_and_installs_the_app_and_then_changes_to_a_token(page, go, ws, tmp_path):
    with github_service(tmp_path) as hub:
        hub.install("acme")
        go("/settings/github")
        page.locator("#create-app").get_by_label("Enterprise address").fill(hub.url)
        page.get_by_label("Let agents change CI workflows").check()
        page.get_by_role("button", name="Create the App").click()
        expect(page.locator("main")).to_contain_text("write contents, issues, pull requests, workflows, and read")
        page.get_by_role("button", name="Continue to").click()
        expect(page.locator("#installation-acme")).to_be_visible()
        assert hub.manifest["public"] is False

        board = hub.repository("acme/board")
        ws.git("remote", "add", "origin", board.url.replace("//", f"//ana:{hub.personal_token('ana')}@"))
        name = ws.do("create_item", title="An idea", propose=True)["proposal"]
        ws.do("sync", yes=True)
        go(f"/proposals/{name}")
        expect(page.locator("#pull-request")).to_have_attribute("href", f"{hub.url}/acme/board/pull/1")
        expect(page.locator("#pull-request")).to_have_text("Pull request on GitHub")

        go("/settings/github")
        hub.installations[0].suspended = True
        page.get_by_role("button", name="Check now").click()
        expect(page.locator("#connection .callout").first).to_contain_text("The App is suspended on acme")

        page.locator("#enter-token summary").click()
        page.locator("#enter-token [name=token]").fill(hub.personal_token("ana"))
        page.get_by_role("button", name="Connect the token").click()
        expect(page.locator("#confirm")).to_contain_text("forgets its key")
        page.locator("#confirm").get_by_role("button", name="Connect the token").click()
        expect(page.locator("#connection")).to_contain_text("personal token")
        assert ws.do("get_github")["login"] == "ana"
