"""Connecting an agent to a shell script or to a stand-in for a coding CLI."""

import sys
from pathlib import Path

from mustered.store.session import DAEMON, Session
from mustered.store.state import runs
from mustered.tracker import unseen_words
from tests.support.clone import eventually

FAKE = str(Path(__file__).with_name("fake_clis.py"))


def shell(ws, script, agent="dev", **options):
    """Unconfined, so that a process id means the same inside and outside."""
    options = {"unconfined": True, "yes": True, **options}
    ws.do("connect_agent", handle=agent, runtime="command", command=["sh", "-c", script], **options)


def preset(ws, kind, scenario="ok", **options):
    command = [sys.executable, FAKE, kind, scenario]
    ws.do("connect_agent", handle="dev", runtime="command", preset=kind, command=command, yes=True, **options)


def unseen(ws):
    """How each text starts that a run has not seen."""

    def look(session):
        return [words.text[:6] for run in runs.find(session.state) for words in unseen_words.unseen(session, run)]

    return Session.run(ws.workspace, DAEMON, look)


def written(home, name):
    return eventually(lambda: "".join(file.read_text() for file in home.rglob(name)).strip())
