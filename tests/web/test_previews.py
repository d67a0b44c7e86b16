from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.clone import eventually
from tests.support.previews import allow_the_test_app, with_a_pull
from tests.support.project import Project, code_repository
from tests.support.sandboxes import needs_bubblewrap

TALK = """() => new Promise(done => {
    const line = new WebSocket(`ws://${location.host}/socket`);
    line.onopen = () => line.send("olleh");
    line.onmessage = ({data}) => done(data);
})"""
TRY_MUSTERED = """async ([url, cookie]) => {
    document.cookie = `${cookie}=planted; Domain=localhost; Path=/items`;
    const outcome = (path, options) =>
        fetch(url + path, {credentials: "include", ...options}).then(r => r.type, () => "refused");
    await outcome("/api/items", {method: "POST", mode: "no-cors", body: '{"title": "Planted"}'});
    return [await outcome("/api/members/me"), document.cookie];
}"""


@needs_bubblewrap
def test_one_click_shows_progress_and_then_the_app_which_gets_nothing_of_mustered(
    short_path, ws, served, visit, tmp_path, home
):
    def serious_faults():
        for theme in ("light", "dark"):
            tab.emulate_media(color_scheme=theme)
            found = Axe().run(tab, context="main").response["violations"]
            yield from (each["id"] for each in found if each["impact"] in ("serious", "critical"))

    project = Project(ws, *code_repository(tmp_path))
    ws.do("set_repository", board="WEB", url=str(project.origin.path), development="develop")
    ref = with_a_pull(project, "<!doctype html><link rel=icon href=data:,><h1>The shop</h1>")
    allow_the_test_app(ws, setup="echo '<i>Installing</i>'; until test -f go; do sleep 0.05; done")
    # By this name, Mustered is as close to a preview's as it gets.
    url = served.url.replace("127.0.0.1", "localhost")
    page = visit(served.signin.replace(served.url, url))
    page.goto(f"{url}/items/{ref}/pulls/1")
    with page.context.expect_page() as opened:
        page.locator("#preview").get_by_role("link", name="Preview", exact=True).click()
    tab = opened.value
    expect(tab.locator("[aria-current=step]")).to_contain_text("Run the set-up")
    expect(tab.locator("#preview-log")).to_have_text("<i>Installing</i>")
    expect(tab.locator("[aria-busy]")).to_have_count(0)
    assert list(serious_faults()) == []
    eventually(lambda: next(home.glob(".local/state/mustered/*/clones/*/index.html"), None)).with_name("go").touch()
    expect(tab.locator("h1")).to_have_text("The shop")
    assert (tab.evaluate(TALK), tab.evaluate("opener")) == ("hello", None)

    (own,) = page.context.cookies(url)
    with tab.expect_request(f"{url}/api/members/me") as asked:
        assert tab.evaluate(TRY_MUSTERED, [url, own["name"]]) == ["refused", ""]
    assert "cookie" not in asked.value.all_headers()
    assert (page.context.cookies(f"{url}/items"), ws.refs()) == ([own], [ref])

    app = tab.url
    tab.evaluate("fetch('/crash').then(() => {}, () => {})")
    expect(page.locator("#preview")).to_have_text("Preview failed")
    tab.goto(f"{app}cart")
    expect(tab.locator("#preview-status")).to_contain_text("The app crashed")
    expect(tab.locator("#preview-log")).to_contain_text("<b>Out of cheese</b>")
    tab.get_by_role("button", name="Try again").click()
    page.get_by_role("button", name="Stop preview").click()
    expect(tab.locator("#preview-status")).to_contain_text("not running, since ana stopped it")
