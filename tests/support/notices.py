"""What is left in an inbox once the daemon has judged it."""

from mustered.daemon import chores


def standing(ws, by=None):
    chores.do(ws.workspace, "daemon.notice_causes")
    return ws.alerts(by)
