from playwright.sync_api import expect

from tests.support.browser import PIXEL
from tests.support.transcripts import call, many, result, story, under_way, write

TOP = "row => Math.round(row.getBoundingClientRect().top)"


def test_a_long_live_transcript_follows_and_keeps_the_readers_place_and_what_they_unfolded(page, go, ws, served):
    def row(words):
        return page.locator(".step", has=page.locator("summary", has_text=words))

    run = under_way(ws)["id"]
    write(ws.workspace, run, *story(PIXEL)[:-2], *many(600), call("Bash", "slow", command="make <i>all</i>"))
    go(f"/runs/{run}")
    expect(row("make <i>all</i>")).to_be_in_viewport()
    expect(row("Running make").locator(".step-aside")).to_contain_text(":")
    write(ws.workspace, run, *many(40), call("Read", file_path="newest.py"), result())
    expect(row("Read newest.py")).to_be_in_viewport()

    row("Running make").locator("summary").click()
    expect(row("Running make")).to_contain_text("Its result appears here")
    top = row("Running make").evaluate(TOP)
    write(ws.workspace, run, result("Exit code 2\n<b>No rule</b>", "slow", failed=True), *many(60))
    expect(row("make <i>all</i>, exit 2").locator("pre.text")).to_have_text("<b>No rule</b>")
    expect(page.get_by_role("button", name="New steps")).to_be_visible()
    assert row("exit 2").evaluate(TOP) == top

    page.get_by_label("Go to the first step").click()
    expect(row("Read its briefing")).to_be_in_viewport()
    expect(row("exit 2")).to_have_count(0)  # Far rows leave the page.
    row("Edited README.md +2").locator("summary").click()
    expect(row("Edited README.md").locator(".diff-code.added").last).to_have_text("Hi")
    row("Took a screenshot").locator("summary").click()
    expect(picture := row("Took a screenshot").locator("img")).to_have_js_property("naturalWidth", 1)
    answers = [served.http(handle).get(picture.get_attribute("src")) for handle in ("ana", "dev")]
    assert [answer.status_code for answer in answers] == [200, 403]
    assert (answers[0].headers["content-type"], answers[0].headers["x-content-type-options"]) == (
        "image/png",
        "nosniff",
    )

    page.keyboard.press("End")
    expect(row("exit 2").locator("pre.text")).to_have_text("<b>No rule</b>")
    expect(page.locator(".step").last).to_be_in_viewport()
    expect(page.get_by_label("Message")).to_be_in_viewport()
    page.evaluate("location.hash = 'step-12'")
    expect(page.locator("#step-12 pre.text")).to_be_in_viewport()
    row("file_32.py").first.evaluate("row => row.scrollIntoView()")
    page.reload()
    expect(row("file_32.py").first).to_be_in_viewport()
    expect(page.locator("#changed")).to_contain_text("6 files")
