"""The browsers that are open in this process, one for each run that uses one, and closing them when their run ends."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from mustered.machines import shell_operations
from mustered.machines.network.address_rules import Rules
from mustered.model.errors import MusteredError
from mustered.model.frozen import frozen
from mustered.store.state import runs, state
from mustered.store.workspace import Workspace

if TYPE_CHECKING:
    from mustered.machines.browser.tab import Tab

T = TypeVar("T")

_PATIENCE_SECONDS = 50


@frozen
class _Open:
    thread: ThreadPoolExecutor
    tab: "Future[Tab]"


_open: dict[tuple[Path, str], _Open] = {}
_lock = threading.Lock()


def use(workspace: Workspace, run_id: str, rules: Rules, work: Callable[["Tab"], T]) -> T:
    """The rules are given each time, so that an operator's change applies at once."""
    from mustered.machines.browser.tab import Tab

    def in_its_thread() -> T:
        tab = found.tab.result()
        tab.proxy.rules, tab.proxy.inlet = rules, shell_operations.inlet_of(workspace, run_id)
        with tab.explained():
            return work(tab)

    key = (workspace.git_dir, run_id)
    if key not in _open:
        chore(workspace)  # `mustered mcp` does no chores.
    with _lock:
        if key not in _open:
            thread = ThreadPoolExecutor(1, "browser")
            _open[key] = _Open(thread, thread.submit(Tab, rules))
        found = _open[key]
        result = found.thread.submit(in_its_thread)
    try:
        return result.result(_PATIENCE_SECONDS)
    except TimeoutError:
        _close(key)
        raise MusteredError("the page does not answer, so the browser was closed", hint="open it again") from None


@cache
def try_out(_program: str) -> None:
    """Starts a browser as a run would, and reads an empty page. Only success is remembered."""
    from mustered.machines.browser.tab import Tab

    def work() -> None:
        with closing(Tab(Rules(internet=False))) as tab, tab.explained():
            tab.outline()

    with ThreadPoolExecutor(1, "browser") as thread:  # Playwright refuses a thread that has an event loop.
        thread.submit(work).result()


def chore(workspace: Workspace) -> float:
    """A run's end changes the state, which calls this."""
    if mine := _keys(workspace):
        with state.opened(workspace) as db:
            for key in mine:
                if not (run := runs.get(db, key[1])) or run.ended:
                    _close(key)
    return 3600


def stop(workspace: Workspace) -> None:
    for key in _keys(workspace):
        _close(key)


def _keys(workspace: Workspace) -> list[tuple[Path, str]]:
    return [key for key in _open.copy() if key[0] == workspace.git_dir]


def _close(key: tuple[Path, str]) -> None:
    with _lock:
        found = _open.pop(key, None)
    if found:
        with suppress(MusteredError):  # It never started.
            found.tab.result().kill()
        found.thread.submit(lambda: found.tab.result().close())
        found.thread.shutdown()
