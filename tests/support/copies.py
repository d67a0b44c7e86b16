"""Giving a test its own copy of what was set up once, as if it had just been set up there."""

import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

from mustered.model.times import instant, stamp
from mustered.store.state import copied_workspace, state
from tests.support.clone import Clone


def copied(source, target, *names):
    """The repositories with these names. Each points to the others' copies."""
    for name in names:
        shutil.copytree(source / name, target / name, ignore=shutil.ignore_patterns("*.sample"))
        if (config := target / name / ".git/config").exists():
            config.write_text(config.read_text().replace(str(source), str(target)))
    return [Clone(target / name) for name in names]


def moved(source, target, *names):
    """The same, but a workspace stays the installation that it was. A plain copy would become another, and not lead."""
    clones, now = copied(source, target, *names), datetime.now(UTC)
    for file in filter(lambda file: file.exists(), (each.path / ".git/mustered/state.db" for each in clones)):
        with closing(sqlite3.connect(file)) as db, db:
            db.execute("DELETE FROM meta WHERE key = 'place'")
            db.execute("UPDATE meta SET value = replace(value, ?, ?) WHERE key = 'sync'", (str(source), str(target)))
            db.execute("UPDATE meta SET value = json_set(value, '$.synced', ?) WHERE key = 'sync'", (stamp(now),))
            db.execute("UPDATE meta SET value = ? WHERE key IN ('last pass', 'watchdog')", (instant(now),))
            copied_workspace.settle(db, file, state.installation(db))
    return clones
