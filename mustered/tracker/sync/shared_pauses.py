"""People's pauses are in the leader's state. Its heartbeat names them, so that the next leader keeps them."""

import re
import sqlite3

from mustered.model.connections import Pause
from mustered.store.git import git, heartbeats
from mustered.store.session import Session
from mustered.store.state.records import PAUSES

_LINE = re.compile(r"^Paused: (\S+) (.{1,200})$", re.MULTILINE)


def for_a_heartbeat(db: sqlite3.Connection) -> str:
    lines = [f"\nPaused: {key} {pause.reason}" for key, pause in PAUSES.all(db).items() if pause.by_person]
    return "".join(["\n", *lines]) if lines else ""


def take_over(session: Session) -> None:
    """From the leader's latest heartbeat that this clone has fetched."""
    if leader := session.view.settings.leader:
        refs = (refspec.partition(":")[2].replace("*", leader) for refspec in heartbeats.REFSPECS)
        newest = "for-each-ref", "--sort=-committerdate", "--count=1", "--format=%(contents)"
        for key, reason in _LINE.findall(git.run(session.workspace.git_dir, *newest, *refs)):
            PAUSES.put(session.state, key, Pause(reason, by_person=True))
