"""What is left in an inbox once the daemon has judged it."""

from mustered.daemon import chores
from tests.support.features import CHORES


def standing(ws, by=None):
    chores.do(ws.workspace, CHORES["daemon.notice_causes"])
    return ws.alerts(by)
