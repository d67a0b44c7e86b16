"""The server does a write, and the page never hears of it."""

from playwright.sync_api import expect


def test_a_comment_whose_reply_is_lost_is_saved_once(ws, page, go):
    ref, losses = ws.new(), [1]

    def lose(route):
        reply, losses[0] = route.fetch(), losses[0] - 1
        route.fulfill(body="{") if losses[0] >= 0 else route.fulfill(response=reply)

    go(f"/items/{ref}")
    page.route("**/comments", lose)
    box = page.locator("form[data-action$='/comments'] textarea")
    box.fill("Tried again by the page"), box.press("Control+Enter")
    expect(box).to_have_value("")

    losses[0] = 3
    box.fill("Tried again by hand"), box.press("Control+Enter")
    expect(page.get_by_text("The server did not answer")).to_be_visible()
    box.press("Control+Enter")
    expect(box).to_have_value("")
    assert [comment["body"] for comment in ws.get(ref)["comments"]] == [
        "Tried again by the page",
        "Tried again by hand",
    ]
