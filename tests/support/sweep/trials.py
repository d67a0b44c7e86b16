"""Working one control over the bad network, and judging what came of it."""

import json
import re
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

from playwright.sync_api import Error

from tests.support.clone import eventually

LATENCY_MS = 500
_GENERIC = re.compile(
    r"(Saved|Done|OK|Nothing changed|.*: done|.*\b(undefined|null|None)\b.*|.*\[object.*|)\.?", re.DOTALL
)


class Refused(AssertionError):
    """The server would not do it for this row, as when the last owner steps down."""


class Visitor:
    """One browser. Its proxy is a stand-in that passes nothing on, so it reaches no host but this one."""

    def __init__(self, browser, stage):
        proxy = {"server": stage.service.url, "bypass": "127.0.0.1"}
        self.stage, self.heard = stage, []
        self.context = browser.new_context(viewport={"width": 1400, "height": 900}, proxy=proxy)
        self.context.add_init_script(path=Path(__file__).with_name("page.js"))
        self.page, self.met = self.context.new_page(), set()
        self.page.on("console", self._hear)
        self.page.on("pageerror", lambda error: self.heard.append(("complained", str(error))))
        self.page.on("dialog", lambda dialog: dialog.accept())

    def _hear(self, message):
        kind, _, text = message.text.partition(" ")
        if kind == "met":
            self.met.add(int(text))
        elif message.type == "debug":
            self.heard.append((kind, text))

    def told(self, *kinds):
        return [text for kind, text in self.heard if kind in kinds]

    def open(self, scene, path):
        for write in self.stage.network.writes:
            write.let_go.set()
        with suppress(Error):
            self.page.evaluate("localStorage.clear(), sessionStorage.clear()")
        self.stage.set(scene)
        self.context.add_cookies([scene.cookie])
        self.page.goto(self.stage.url + path)
        self.heard.clear()

    def double_click(self, control):
        """Its second click is made again once the page has changed, which is where it falls on a fast network."""
        eventually(lambda: not self._state()["isFetching"] and not self._state()["isFetching"])
        aim = """control => (control.scrollIntoView({ block: "center" }), control.getBoundingClientRect())"""
        box = control.evaluate(aim)
        assert box["width"], "it is out of sight"
        self.page.mouse.dblclick(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        self._has_clicked = True

    def next_page(self):
        """An `answer`, for a control that leads to another site or to the sign-in."""
        opened = self.page.evaluate("performance.timeOrigin")
        return lambda: self.page.wait_for_function("at => performance.timeOrigin !== at", arg=opened)

    def double_enter(self):
        self.page.keyboard.press("Enter"), self.page.keyboard.press("Enter")

    def _state(self):
        return self.page.evaluate(f"skip({LATENCY_MS}), state()")

    def _is_at_rest(self):
        writes = list(self.stage.network.writes)
        try:
            state = self._state()
        except Error:  # It is on its way to another page.
            return False
        for write in writes:
            write.let_go.set()
        if state["asks"]:
            self.double_click(self.page.locator("#confirm [value=yes]"))
            return False
        if state["shows"] and ("shown", state["shows"]) not in self.heard:
            self.heard.append(("shown", state["shows"]))
        is_over = writes == self.stage.network.writes and all(write.status for write in writes)
        return is_over and not state["isBusy"] and (self.told("complained") or (writes and not writes[-1].is_lost))

    def rest(self):
        """A page is idle for an instant between two steps, so it is looked at twice."""
        eventually(lambda: self._is_at_rest() and self._is_at_rest(), 30)

    @contextmanager
    def trial(self, routes, *, shown=(), stored=(), commits=None, answer=None):
        """What the block does must be carried out once for each of `routes`, which are patterns.

        `shown` must be among what is sent, and `stored` among what is kept. `answer` looks for one that is no toast."""
        stage, before, self._has_clicked = self.stage, self.stage.stored(), False
        stage.network.writes.clear(), self.heard.clear()
        yield
        self.rest()
        if answer:
            eventually(answer, 30)
        if self._has_clicked:
            self.page.mouse.down(click_count=2), self.page.mouse.up(click_count=2)
            self.rest()

        writes = stage.network.writes
        done = [write for write in writes if write.was_done]
        if writes and not done and writes[-1].status < 500:
            raise Refused(self.told("complained"))
        assert not self.told("complained"), self.told("complained")
        assert len(done) == len(routes), f"the server did {[write.request[:2] for write in done]}"
        for write, route in zip(done, routes, strict=True):
            assert re.fullmatch(route, f"{write.method} {write.path}"), f"it sent {write.method} {write.path}"
            assert write.is_lost and write.key
        assert not (later := writes[-1].after ^ done[-1].after), f"a repeat changed {later}"
        assert done[-1].after != before, "nothing changed"
        made = stage.commits_between(before, done[-1].after)
        allowed = range(len(routes) + 1) if commits is None else commits if isinstance(commits, range) else [commits]
        assert len(made) in allowed, f"it made {len(made)} commits"

        sent, kept = json.dumps([write.request for write in done]), f"{made} {done[-1].after - before}".lower()
        assert [value for value in shown if json.dumps(value).strip('"') not in sent] == [], f"it sent {sent}"
        assert not (lost := [text for text in stored if text.lower() not in kept]), f"{lost} is not in {kept}"

        said = self.told("said", "offered", "shown")
        assert answer or said, "there was no answer"
        assert not any(map(_GENERIC.fullmatch, said)), f"the answer is generic: {said}"


def route_pattern(route):
    return re.sub(r"\\\{\w+\\\}", "[^/]+", re.escape(unquote(re.split("[#?]", route)[0])))
