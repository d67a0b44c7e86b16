"""Every control that writes, with a double click, 500 ms of latency and a lost reply: one right write, and an answer.

Controls are found in the pages. A template or script that writes and was never met fails the last test. To mend that,
have a scene in tests/support/sweep/scenes.py show the control, or add a gesture here for one that a script handles.
With SWEEP=pattern, only the controls whose description matches are tried.
"""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from types import SimpleNamespace

import pytest

from mustered.store.session import Session
from tests.support.features import ACTIONS
from tests.support.sweep import controls
from tests.support.sweep.stage import Stage
from tests.support.sweep.trials import Refused, Visitor, route_pattern

PARTS = 6
SEVERAL_COMMITS = {"merge_pull_request": range(3), "revert_item": 4}
"""A merge's proof, and the closing of its task.
A revert's proof, the reopening of its task, the news of its merge, and the list of the release that is open."""
EXCUSED = {
    "templates/settings/trial.html": "no scene can hold a running command, so test_check_settings.py works it",
    "templates/proof.html": "verifying changes nothing, and its checks would outlast a scene; test_proof.py works both",
    **dict.fromkeys(
        (
            "templates/preview.html",
            "templates/preview_page.html",
            "templates/preview_entrance.html",
        ),
        "no scene can hold a running app, so test_previews.py works it",
    ),
    "templates/github_app.html": "it posts to GitHub, which asks before it makes anything",
    **dict.fromkeys(
        ("templates/join.html", "templates/signin.html", "templates/change_over.html"),
        "a plain form that signs in has no key, and once.js guards its double click",
    ),
}


@pytest.fixture(scope="module")
def sweep(module_home):
    with Stage(module_home) as stage, ThreadPoolExecutor() as pool:
        scenes, found = pool.submit(controls.discover, stage).result()  # Playwright has this thread's event loop.
        yield SimpleNamespace(stage=stage, scenes=scenes, kinds=found)


@pytest.fixture
def visitor(browser, sweep, module_home, monkeypatch):
    monkeypatch.setenv("HOME", str(module_home))
    visitor = Visitor(browser, sweep.stage)
    with closing(visitor.context):
        yield visitor


def work(visitor, control):
    visitor.open(control.scene, control.path)
    page, (tag, attributes) = visitor.page, (control.element.tag, control.element.attributes)
    element, is_box = page.locator(control.element.selector), attributes.get("type") == "checkbox"
    element.evaluate("control => reveal(control)")
    entries = controls.entries(visitor.stage, control)
    typed = [] if tag == "button" or is_box else element.evaluate("(control, all) => enter(control, all)", entries)
    values = [field["value"].split("\n")[-1] for field in typed if not field["isSecret"]]
    action = ACTIONS.get(control.action)
    commits = 1 if action and action.context is not Session else SEVERAL_COMMITS.get(control.action)
    shown = [*values, *(value for value in control.body.values() if value and isinstance(value, str))]
    button = element.locator("button:not([type=button], [type=reset])").last
    was_ticked = is_box and element.is_checked()
    answer = page.locator(".turn .asked", has_text="swept").count if attributes.get("id") == "composer" else None
    answer = visitor.next_page() if attributes.get("data-then") == "{url}" else answer
    with visitor.trial(
        [*map(route_pattern, control.routes)],
        shown=shown,
        stored=" ".join(values).split() if tag == "form" else (),
        commits=commits,
        answer=answer,
    ):
        if tag == "button" or is_box:
            visitor.double_click(element)
        elif tag == "form" and button.count():
            visitor.double_click(button)
        elif tag == "textarea":
            page.keyboard.press("Tab")
        else:
            visitor.double_enter()
    # The page has been fetched again, so these are the server's values.
    if is_box:
        assert element.evaluate("box => [box.checked, box.defaultChecked]") == [not was_ticked] * 2
    elif tag not in ("form", "button"):
        assert typed[0]["value"] in element.input_value()


def work_one(visitor, kind):
    for control in kind[:-1][:3]:
        with suppress(Refused):
            return work(visitor, control)
    return work(visitor, kind[-1])


def trials(visitor, kinds):
    def name(control):
        site = min((visitor.stage.sites[n] for n in control.element.sites), key=lambda site: "parts.html" in site.file)
        return f"{site.file}:{site.line} {control.kind[1:]} at {control.path} in the scene {control.scene.name}"

    return {name(kind[0]): partial(work_one, visitor, kind) for kind in kinds}


def faults_of(named):
    faults = []
    for name, trial in named.items():
        try:
            if re.search(os.environ.get("SWEEP", ""), name):
                trial()
        except Exception as fault:
            faults.append(f"{name}\n    {str(fault).splitlines()[0][:500]}")
        if len(faults) == 8:  # A broken script would have each of the others wait in vain.
            break
    return faults


@pytest.mark.parametrize("part", range(PARTS))
def test_each_control_in_the_pages_writes_once_and_answers(sweep, visitor, part):
    faults = faults_of(trials(visitor, sweep.kinds[part::PARTS]))
    assert not faults, "\n".join(faults)


def gestures(visitor, scene):
    """What scripts send by routes of their own."""
    page, ws, item = visitor.page, visitor.stage.ws, "/api/items/[^/]+"
    card, picture = (
        page.locator(".card", has_text="privacy policy"),
        {"name": "a.png", "mimeType": "image/png", "buffer": b"a picture"},
    )

    def at_the_card():
        visitor.open(scene, "/boards/WEB")
        card.locator(".title").focus()
        return card.get_attribute("data-item")

    def move_by_key_and_undo():
        ref = at_the_card()
        with visitor.trial([f"POST {item}/move"], stored=["status: in-progress"], commits=1):
            page.keyboard.press("Shift+ArrowRight")
        with visitor.trial(["POST /api/undo"], commits=1):
            visitor.double_click(page.locator("#toast button"))
        assert ws.get(ref)["status"] == "todo"

    def move_by_mouse():
        ref = at_the_card()
        with visitor.trial([f"POST /api/items/{ref}/move"], stored=["status: backlog"], commits=1):
            card.hover(), page.mouse.down(), page.locator("#column-backlog h2").hover(), page.mouse.up()

    def set_in_the_palette(key, typed, stored):
        ref = at_the_card()
        with visitor.trial([f"PATCH /api/items/{ref}"], stored=[stored], commits=1):
            page.keyboard.type(key + typed)
            visitor.double_click(page.locator("#palette li").first) if key == "a" else visitor.double_enter()
        assert page.url.endswith("/boards/WEB")

    def edit_in_bulk():
        ref = at_the_card()
        page.keyboard.type("xkx"), page.locator("#bulk [name=priority]").select_option("low")
        with visitor.trial(["POST /api/bulk-edit"], shown=[ref], stored=["priority: low"], commits=1):
            visitor.double_click(page.locator("#bulk [data-writes]"))

    def tick():
        visitor.open(scene, "/items/WEB-4")
        with visitor.trial([f"PATCH {item}"], stored=["[x] A reset link"], commits=1):
            visitor.double_click(page.locator("[data-line]").last)

    def attach_to_a_comment():
        visitor.open(scene, "/items/WEB-4")
        box = page.locator("#reply textarea")
        with visitor.trial(
            [f"POST {item}/attachments"],
            stored=["a picture"],
            commits=1,
            answer=lambda: box.input_value().count("![") == 1,
        ):
            page.locator("#reply [data-attach]").set_input_files(picture)

    def attach_to_a_new_issue():
        visitor.open(scene, "/boards/WEB")
        page.keyboard.type("cSwept"), page.locator("#new-item [data-attach]").set_input_files(picture)
        routes = ["POST /api/items", f"POST {item}/attachments", f"PATCH {item}"]
        with visitor.trial(routes, stored=["swept", "a picture", "!["], commits=3):
            visitor.double_click(page.locator("#new-item .primary"))

    def comment_on_a_line():
        visitor.open(scene, "/items/WEB-6/pulls/1")
        page.locator('.diff-number[data-line="2"]').click(), page.locator(".composer textarea").fill("Swept")
        with visitor.trial([f"POST {item}/pull/comments"], stored=["swept"], commits=0):
            visitor.double_click(page.locator(".composer .primary"))

    def import_and_undo():
        visitor.open(scene, "/settings/import")
        page.locator("#source [name=kind]").select_option("Spreadsheet")
        page.locator("#source [name=file]").set_input_files(
            {"name": "a.csv", "mimeType": "text/csv", "buffer": b"Title\nSwept\n"}
        )
        page.get_by_role("button", name="Preview").click(), page.locator("#go").wait_for()
        with visitor.trial(
            ["POST /api/imports"], stored=["swept"], commits=1, answer=page.get_by_text("Imported.").count
        ):
            visitor.double_click(page.locator("#go"))
        with visitor.trial(["POST /api/undo"], commits=1, answer=page.get_by_text("is undone").count):
            visitor.double_click(page.locator("#undo"))

    def sign_out():
        visitor.open(scene, "/items/WEB-4")
        (
            page.locator("#reply textarea").fill("A draft, so that it asks first"),
            page.locator(".switcher summary").click(),
        )
        with visitor.trial(["POST /api/signout"], commits=0, answer=visitor.next_page()):
            visitor.double_click(page.locator("#sign-out"))

    setters = {"s": ("rev", "status: review"), "a": ("bo chen", "assignee: bo"), "p": ("hig", "priority: high")}
    others = (
        move_by_key_and_undo,
        move_by_mouse,
        edit_in_bulk,
        tick,
        attach_to_a_comment,
        attach_to_a_new_issue,
        comment_on_a_line,
        import_and_undo,
        sign_out,
    )
    return {each.__name__: each for each in others} | {
        f"the palette's {key}": partial(set_in_the_palette, key, *rest) for key, rest in setters.items()
    }


def test_each_gesture_writes_once_and_nothing_that_writes_was_never_met(sweep, visitor):
    # One control of each shape, for the scripts that they all share.
    def shape(control):
        return control.element.tag, "data-rapid" in control.element.attributes, control.action == "send_message"

    shapes = {shape(kind[0]): kind for kind in reversed(sweep.kinds)}
    faults = faults_of(gestures(visitor, sweep.scenes["everyday"]) | trials(visitor, shapes.values()))
    met = {n for kind in sweep.kinds for n in kind[0].element.sites} | visitor.met
    faults += [
        f"never met: {site}" for n, site in enumerate(sweep.stage.sites) if n not in met and site.file not in EXCUSED
    ]
    assert not faults, "\n".join(faults)
