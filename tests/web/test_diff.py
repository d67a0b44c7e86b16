"""The files of a pull request, as a reviewer reads them."""

from contextlib import closing

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support import odd_change
from tests.support.browser import intercept
from tests.support.browsers import signed_in_as
from tests.support.project import code_repository

CALL = """async ([name, ...given]) => {
    const diff = await import(document.querySelector('link[href$="/diff.css"]').href.replace(/css$/, 'js'));
    return diff[name](...given);
}"""
FAULTS = """async () => (await axe.run('.diff-files', {resultTypes: ['violations']})).violations
    .filter(found => ['serious', 'critical'].includes(found.impact)).map(found => [found.id, found.nodes[0].html])"""
SHOWN = {
    "lib/same.py": "The content is unchanged.",
    "src/after.py": "src/before.py → src/after.py",
    "src/sly.js": 'run("</div><script>alert(1)</script>");',
    "src/zero.js": "run();",
    "src/long.js": "const long",
    "vendor/lib": "The submodule is at 5555555555.",
    "converted.txt": "The line endings change from CRLF to LF.",
    "data.bin": "Binary file, 40 bytes → 1.6 KB.",
    "empty.txt": "The file is empty.",
    "film.mp4": "Stored in Git LFS, 7.0 MB.",
    "latin.txt": "café crème",
    "wide.txt": "three",
    "link": "/etc/hostname",
    "logo.png": "160 × 80",
    "mark.svg": "80 × 40",
    "run.sh": "file → executable",
    "settings.toml": 'key = "[secret]"',
    "unended.txt": "two",
    "uv.lock": "version = 2",
    odd_change.ODD_PATH: "# Odd",
}


@pytest.fixture
def person(ws, tmp_path):
    origin, person = code_repository(tmp_path)
    odd_change.push(person, f"task/{ws.new()}")
    ws.do("set_repository", board="WEB", url=str(origin.path), development="develop")
    ws.do("open_pull_request", ref="WEB-1")
    return person


def call(page, *arguments):
    return page.evaluate_handle(CALL, list(arguments))


def file(page, path):
    return page.locator(f"#{call(page, 'fileOf', path).get_attribute('id')}")


def number(within, side, line):
    return within.locator(f'[data-side="{side}"][data-line="{line}"]')


def load_all(page):
    """As the browser's search does. After that no file that arrives moves what is under the mouse."""
    call(page, "fileOf", "")
    page.keyboard.press("Control+f")
    expect(page.locator(".diff-file:not([data-folded]) > .diff-body:empty")).to_have_count(0)


def copied(page, first, last):
    """Drags from the start of one cell of code to the end of another."""
    last.scroll_into_view_if_needed()
    first.hover(position={"x": 21, "y": 10}), page.mouse.down()
    last.hover(position={"x": last.bounding_box()["width"] - 4, "y": 10}), page.mouse.up()
    page.keyboard.press("Control+c")
    return page.evaluate("navigator.clipboard.readText()")


def test_every_kind_of_file_reads_well_and_none_runs(person, served, visit):
    page = visit(served.signin, viewport={"width": 390, "height": 7000})
    page.goto(f"{served.url}/items/WEB-1/pulls/1")
    expect(file(page, "uv.lock")).to_have_attribute("data-folded", "")
    for path, text in SHOWN.items():
        call(page, "reveal", path)
        expect(file(page, path)).to_contain_text(text)
    labels = "all => all.map(each => each.closest('[data-path]').dataset.path + ' ' + (each.dataset.name ?? 'unended'))"
    assert set(page.locator(".diff-hidden, .unended").evaluate_all(labels)) == {
        *("src/sly.js U+202E", "src/sly.js U+2066", "src/sly.js U+2069", "src/zero.js U+0000"),
        *("converted.txt CR", "unended.txt unended", "link unended"),
    }
    expect(file(page, "src/sly.js")).to_contain_text("hidden characters that reorder text")
    long_line = file(page, "src/long.js").locator(".diff-code")
    expect(long_line).not_to_contain_text("the end", use_inner_text=True)
    long_line.get_by_label("1,025 more characters").click()
    expect(long_line).to_contain_text("1, 'the end'", use_inner_text=True)
    assert page.locator(".diff-files").evaluate("all => all.scrollWidth <= all.clientWidth")
    page.evaluate(Axe().axe_script)
    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        assert page.evaluate(FAULTS) == []

    picture = file(page, "mark.svg").locator(".added img").get_attribute("src")
    rows = file(page, "src/app.py").locator(".diff-body").get_attribute("data-source")
    routes = rows.partition("/rows?")[0]
    with closing(signed_in_as(served, "ana")) as browser, served.http() as stranger:
        headers = browser.get(picture).headers
        assert headers["content-disposition"] == "attachment" and "sandbox;" in headers["content-security-policy"]
        as_picture = f"{routes}/picture?blob={person.git('rev-parse', 'HEAD:settings.toml')}&path=a"
        assert browser.get(f"{as_picture}.svg").text == 'key = "[secret]"\n'
        refused = (f"{as_picture}.html", f"{routes}/rows?new={person.head}", f"{routes}/rows?new=HEAD")
        assert [browser.get(address).status_code for address in refused] == [404, 404, 400]
        assert [stranger.get(address).status_code for address in (picture, rows)] == [401, 401]


def test_context_opens_on_demand_outlasts_a_refresh_and_only_code_is_copied(ws, person, served, visit):
    page = visit(served.signin, permissions=["clipboard-read"])
    page.context.add_cookies([{"name": "diff-layout", "value": "split", "url": served.url}])
    is_down = [True]
    intercept(
        page, "**/rows?path=src%2Fgone*", lambda route: route.fulfill(status=404) if is_down else route.continue_()
    )
    page.goto(f"{served.url}/items/WEB-1/pulls/1")
    app, gone = file(page, "src/app.py"), file(page, "src/gone.js")
    load_all(page)
    app.scroll_into_view_if_needed()
    expect(app.locator("mark")).to_have_text(["old", "new", "Hello", "Welcome"])
    middle = app.locator(".diff-gap").nth(1)
    middle.get_by_role("button", name="Show the next 20 lines").click()
    expect(middle).to_contain_text("Show all 62 lines")
    middle.get_by_role("button", name="Show the previous 20 lines").click()
    expect(middle).to_contain_text("Show all 42 lines")
    assert [number(app, "new", line).count() for line in (35, 36, 77, 78)] == [1, 0, 0, 1]
    middle.get_by_role("button", name="Show all").click()
    expect(number(app, "new", 50)).to_be_attached()
    assert call(page, "reveal", "src/app.py", "old", 140).text_content() == "STEP_59 = 59" * 2
    assert call(page, "reveal", "src/app.py", "old", 999).json_value() is None

    code = {line: number(app, "new", line).locator("+ .diff-code") for line in (100, 103)}
    wanted = 'def greet(name):\n    name = name.strip()\n\n    return "Welcome, " + name  # politely'
    assert copied(page, code[100], code[103]) == wanted

    gone.scroll_into_view_if_needed()
    expect(gone).to_contain_text("The server did not answer")
    is_down.clear()
    gone.get_by_role("button", name="Try again").click()
    expect(gone).to_contain_text("export const gone")

    call(page, "slotAfter", "src/app.py", "new", 50).evaluate("slot => slot.append('A remark')")
    gone.locator(".diff-fold").click()
    odd_change.commit(person, {"windows.txt": "one\r\nfour\r\n", "vendor/lib/.keep": ""})
    person.git("push", "-q", "origin", "HEAD:task/WEB-1"), ws.do("fetch_repository", board="WEB")
    page.locator("#catch-up").click()
    expect(file(page, "windows.txt")).not_to_contain_text("three")
    file(page, "windows.txt").scroll_into_view_if_needed()
    expect(file(page, "windows.txt")).to_contain_text("four")
    expect(app.locator(".diff-slot.new").filter(has_text="A remark")).to_have_count(1)
    expect(gone).to_have_attribute("data-folded", "")

    page.context.clear_cookies(name="diff-layout"), page.reload()
    load_all(page)
    app.scroll_into_view_if_needed()
    first, last = (number(app, "new", line).locator("+ .diff-code") for line in (101, 104))
    assert copied(page, first, last) == f"{wanted.partition(chr(10))[2]}\nSTEP_21 = 21"
