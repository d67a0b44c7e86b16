"""Looking at other processes, any of which may end between being listed and being looked at."""

from contextlib import suppress

import psutil

from mustered.machines import run_cleanup
from tests.support.clone import eventually

DETACHING = "setsid env -i sleep 99 & echo up > started; sleep 99"


def descendants(chosen, ancestor=None):
    found = []
    for each in psutil.Process(ancestor).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if each.status() != psutil.STATUS_ZOMBIE and chosen(each):
                found.append(each)
    return found


def sleepers():
    return descendants(lambda each: each.name() == "sleep")


def browsers(ancestor=None):
    return descendants(lambda each: "chrom" in each.name(), ancestor)


def is_gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    return True


def servers(port):
    found = psutil.process_iter(["cmdline"])
    return [each for each in found if {"http.server", str(port)} <= set(each.info["cmdline"] or ())]


def kill_outright(host, is_over=None):
    """Waits until all that it had started is gone, or until `is_over`."""
    family = descendants(lambda _: True, host.pid)
    assert family
    host.kill()
    try:
        eventually(is_over or (lambda: all(is_gone(each.pid) for each in family)))
    finally:
        run_cleanup.kill_trees(each for each in family if each.is_running())
