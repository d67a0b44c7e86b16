"""One run's Chromium, behind the proxy. Playwright lets only the thread that opened it use it."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import psutil
from playwright.sync_api import Dialog, Error, Locator, Page, ProxySettings, Request, sync_playwright

from mustered.machines import run_cleanup
from mustered.machines.browser import chromium
from mustered.machines.network import address_rules
from mustered.machines.network.address_rules import Rules
from mustered.machines.network.proxy import Proxy
from mustered.machines.process_tree import kill_trees
from mustered.model.errors import MusteredError, NotFound, Refused

_LOAD_MS, _ACT_MS = 20_000, 5_000
_QUIET_MS, _SETTLE_SECONDS = 150, 3
_HEIGHT, _TALLEST = 800, 4000
_NOTES_KEPT = 20
# WebRTC and QUIC use UDP, which would pass the proxy by.
_FLAGS = (
    *("--disable-quic", "--webrtc-ip-handling-policy=disable_non_proxied_udp"),
    *("--force-webrtc-ip-handling-policy", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
    "--autofill-server-url=none://",  # Otherwise each form's fields are described to Google.
)


class Tab:
    def __init__(self, rules: Rules) -> None:
        self._notes: list[str] = []
        self._loading: set[Request] = set()
        self._way: list[Request] = []
        """The request that opened the page, and its redirects."""
        with ExitStack() as held:
            self.proxy = held.enter_context(Proxy(rules))
            # What Chromium asks for by itself, such as updates, goes nowhere.
            nowhere = held.enter_context(Proxy(Rules(internet=False)))
            home = str(held.enter_context(run_cleanup.scratch()))
            program = chromium.find()
            try:
                browser = held.enter_context(sync_playwright()).chromium.launch(
                    executable_path=program,
                    args=_FLAGS,
                    chromium_sandbox=os.getuid() != 0,
                    proxy=_through(nowhere),
                    env={"HOME": home, "TMPDIR": home, "PATH": os.defpath},
                    timeout=_LOAD_MS,
                )
            except Error as error:
                raise chromium.does_not_start(program or "Chromium", error.message) from None
            with self.explained():
                held.callback(browser.close)
                processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
                self._process = psutil.Process(next(each["id"] for each in processes if each["type"] == "browser"))
                self._context = browser.new_context(proxy=_through(self.proxy), accept_downloads=False)
            self._context.set_default_timeout(_ACT_MS)
            self._context.set_default_navigation_timeout(_LOAD_MS)
            self._listen()
            self.close = held.pop_all().close

    def kill(self) -> None:
        """From any thread. It frees the tab's own, should a page hold it."""
        kill_trees([self._process])

    def _listen(self) -> None:
        on = self._context.on
        on("dialog", self._accept)
        on("weberror", lambda failure: self._notes.append(f"Uncaught: {failure.error.message}"))
        on(
            "console",
            lambda message: self._notes.append(f"Console: {message.text}") if message.type == "error" else None,
        )
        on("request", self._began)
        on("requestfinished", lambda request: self._loading.discard(request))
        on("requestfailed", lambda request: self._loading.discard(request))

    def _began(self, request: Request) -> None:
        self._loading.add(request)
        is_next = request.redirected_from is self._way[-1] if self._way else request.is_navigation_request()
        if is_next and request.url.startswith("http"):
            self._way.append(request)

    def _accept(self, dialog: Dialog) -> None:
        self._notes.append(f"A dialog was accepted: {dialog.message}")
        dialog.accept(dialog.default_value)

    @property
    def page(self) -> Page:
        """The newest, so that a link which opens a window is followed."""
        return self._context.pages[-1] if self._context.pages else self._context.new_page()

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            raise MusteredError(f"the browser failed: {error.message[:1500]}") from None

    def open(self, url: str, width: int) -> None:
        page = self.page
        page.set_viewport_size({"width": width, "height": _HEIGHT})
        self._way.clear()
        try:
            page.goto(url, wait_until="domcontentloaded")
        except Error:
            page.close()  # Its error page is still on the way, and would interrupt the next one.
            raise
        finally:
            # The proxy knows the cause better than Chromium does, also at the end of a redirect.
            if self._way and (refusal := self.proxy.failures.pop(address_rules.place(self._way[-1].url), None)):
                raise refusal
        self._settle()

    def click(self, target: str) -> None:
        page = self.page
        exactly = (page.get_by_role(role, name=target, exact=True) for role in ("button", "link"))
        self._find(target, *exactly, page.get_by_label(target, exact=True), page.get_by_text(target)).click()
        self._settle()

    def type(self, target: str, text: str, *, submit: bool) -> None:
        page = self.page
        exactly = (page.get_by_role(role, name=target, exact=True) for role in ("textbox", "combobox"))
        field = self._find(target, *exactly, page.get_by_label(target), page.get_by_placeholder(target))
        if field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(text)
        else:
            field.fill(text)
        if submit:
            field.press("Enter")
        self._settle()

    def _find(self, target: str, *by_words: Locator) -> Locator:
        by_ref = [self.page.locator(f"aria-ref={target}")] if re.fullmatch(r"(f\d+)?e\d+", target) else []
        for locator in (*by_ref, *(each.filter(visible=True) for each in by_words)):
            if (count := locator.count()) == 1:
                return locator
            if count:
                raise Refused(f"“{target}” fits {count} elements", hint="give the ref of one, as e12")
        raise NotFound(f"the page has no “{target}”", hint="browser_read shows what it has now")

    def _settle(self) -> None:
        """Until what the page began to fetch has arrived. A stream that never ends holds up only one step."""
        deadline = time.monotonic() + _SETTLE_SECONDS
        with suppress(Error):  # The page closed itself.
            self.page.wait_for_timeout(_QUIET_MS)
            while self._loading and time.monotonic() < deadline:
                self.page.wait_for_timeout(_QUIET_MS)
        self._loading.clear()

    def outline(self) -> str:
        return self.page.aria_snapshot(mode="ai")

    def screenshot(self, *, whole: bool) -> bytes:
        """Models refuse very tall images."""
        width = self.page.viewport_size["width"] if self.page.viewport_size else 0
        return self.page.screenshot(full_page=whole, clip={"x": 0, "y": 0, "width": width, "height": _TALLEST})

    def take_notes(self) -> list[str]:
        notes = [*(f"{error.message}." for error in list(self.proxy.failures.values())), *self._notes]
        self.proxy.failures.clear()
        self._notes.clear()
        return list(dict.fromkeys(notes))[:_NOTES_KEPT]


def _through(proxy: Proxy) -> ProxySettings:
    """Chromium passes a proxy by for loopback and link-local addresses, unless told not to."""
    return {"server": proxy.url, "bypass": "<-loopback>"}
