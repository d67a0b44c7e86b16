"""How other clones know that the leader is there. Its sign of life is a ref of its own on the remote."""

import json
import sqlite3
from datetime import UTC, datetime, timedelta

from mustered.model.settings import Settings
from mustered.store.disk.sqlite import get_meta, set_meta
from mustered.store.git import git
from mustered.store.state import state
from mustered.store.workspace import Workspace

REFS = "refs/mustered/alive/"
"""One for each installation that has led, so that an old leader cannot speak for the new one."""
BRANCHES = "refs/heads/mustered-alive/"
"""For a remote that takes only branches."""
_FETCHED_BRANCHES = "refs/mustered/alive-branches/"
REFSPECS = f"+{REFS}*:{REFS}*", f"+{BRANCHES}*:{_FETCHED_BRANCHES}*"
EVERY = timedelta(minutes=5)
SILENCE = timedelta(minutes=20)
_HEARD = "heartbeats"


def listen(workspace: Workspace, db: sqlite3.Connection) -> None:
    """Call this after a fetch. A beat that is new was sent after the fetch before, whatever the leader's clock says."""
    now, before = workspace.clock().timestamp(), json.loads(get_meta(db, _HEARD) or '{"at": 0, "beats": {}}')
    oldest_first = "--sort=committerdate", "--format=%(refname:lstrip=3) %(committerdate:unix)"
    listed = git.run(workspace.git_dir, "for-each-ref", *oldest_first, REFS, _FETCHED_BRANCHES)
    beats = {}
    for name, _, sent in (line.partition(" ") for line in listed.splitlines()):
        known_sent, known_time = before["beats"].get(name, (None, 0))
        beats[name] = sent, min(known_time if sent == known_sent else max(int(sent or 0), before["at"]), now)
    if beats or before["beats"]:
        set_meta(db, _HEARD, json.dumps({"at": now, "beats": beats}))


def silent_since(db: sqlite3.Connection, leader: str | None) -> datetime | None:
    """As of the last fetch, so a clone that is offline does not blame the leader. One that never sent a beat is given
    the benefit of the doubt."""
    heard = json.loads(get_meta(db, _HEARD) or "{}")
    if leader not in heard.get("beats", ()) or leader == state.installation(db):
        return None
    last = heard["beats"][leader][1]
    is_silent = heard["at"] - last > SILENCE.total_seconds()
    return datetime.fromtimestamp(last, UTC) if is_silent else None


def warning(db: sqlite3.Connection, settings: Settings) -> str | None:
    since = silent_since(db, settings.leader)
    if since is None:
        return None
    from zoneinfo import ZoneInfo

    return (
        f"the installation {settings.leader} leads this workspace, but has been silent since "
        f"{since.astimezone(ZoneInfo(settings.timezone)):%Y-%m-%d %H:%M %Z}, "
        "so agents and schedules may be standing still"
    )
