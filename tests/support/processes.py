"""Looking at other processes, any of which may end between being listed and being looked at."""

from contextlib import suppress

import psutil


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
