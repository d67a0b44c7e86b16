"""A pasted picture reaches its item, whatever happens to the page meanwhile."""

import base64

import pytest
from playwright.sync_api import expect

from tests.support.browser import PASTE, PIXEL, Held, until


def paste(box):
    box.evaluate(PASTE, list(base64.b64decode(PIXEL)))
    expect(box).not_to_have_value("")


def pictures(ws):
    return [file.read_bytes() for file in ws.path.glob("boards/**/*.png")]


def test_a_comment_that_is_sent_during_an_upload_waits_for_it(page, go, ws):
    go(f"/items/{ws.new()}")
    held, box = Held(page, "**/attachments"), page.get_by_label("Comment", exact=True)
    paste(box), box.press("Control+Enter")
    expect(page.get_by_role("progressbar", name="Uploading my shot.png")).to_be_visible()
    held.release()
    expect(page.locator(".comment img")).to_have_js_property("naturalWidth", 1)


@pytest.mark.parametrize("arrived", [False, True])
def test_an_upload_that_was_cut_off_goes_on_with_its_draft(page, go, ws, arrived):
    go(f"/items/{ws.new()}")
    held = Held(page, "**/attachments")
    paste(page.get_by_label("Comment", exact=True))
    cut_off = held.first()
    if arrived:
        cut_off.fetch()
    held.is_open = True
    go(f"/items/{ws.get('WEB-1')['name']}")
    page.get_by_role("button", name="Comment").click()
    expect(page.locator(".comment img")).to_have_js_property("naturalWidth", 1)
    assert pictures(ws) == [base64.b64decode(PIXEL)]


def test_a_new_issues_picture_outlasts_a_reload_and_leaving_during_its_upload(page, go, ws):
    page.keyboard.press("c")
    page.get_by_label("Title of the new issue").fill("Blurry")
    paste(page.get_by_label("Description of the new issue"))
    page.locator("#new-item").get_by_role("button", name="Preview").click()
    expect(page.locator("#new-item .preview")).to_be_visible()
    go("/home")
    held = Held(page, "**/attachments")
    page.keyboard.press("c"), page.get_by_role("button", name="File issue").click(), held.first()
    held.is_open = True
    go("/items/WEB-1")
    expect(page.locator("#description img")).to_have_js_property("naturalWidth", 1)
    assert (ws.get("WEB-1")["title"], len(pictures(ws))) == ("Blurry", 1)


def test_a_draft_belongs_to_its_item_and_its_writer_until_they_sign_out(page, served, ws):
    ref = ws.new()
    page.goto(f"{served.url}/items/{ref}")
    page.get_by_label("Comment", exact=True).fill("Half a thou")
    page, closed = page.context.new_page(), page
    closed.close()
    page.goto(f"{served.url}/items/{ws.get(ref)['name']}")
    expect(page.get_by_label("Comment", exact=True)).to_have_value("Half a thou")
    page.locator(".switcher summary").click(), page.get_by_role("button", name="Sign out").click()
    expect(page.locator("#confirm")).to_contain_text("discards 1 draft")
    page.locator("#confirm").get_by_role("button", name="Sign out").click()
    until(page, lambda: not page.url.endswith(ws.get(ref)["name"]))
    assert [key for key in page.evaluate("Object.keys(localStorage)") if " needs " not in key] == []  # A count.
