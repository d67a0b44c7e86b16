"""A clock that stands still, and a job that only notes its slots."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from mustered.automation import schedule_list
from mustered.automation.schedules.timed import Timed
from mustered.daemon import chores
from mustered.files.schedules import parse
from mustered.model.times import stamp
from mustered.store import workspace_discovery
from mustered.store.session import DAEMON, Session
from mustered.store.state import slots
from tests.support.clone import Clone
from tests.support.features import CHORES


class Timeless(Clone):
    """It starts on Monday 7 January 2030, at 07:00 UTC."""

    now = datetime.fromisoformat("2030-01-07T07:00Z")

    @property
    def workspace(self):
        return replace(workspace_discovery.find(self.path), clock=lambda: self.now)

    def wait(self, **duration):
        self.now += timedelta(**duration)

    def commit(self, message="Edit by hand", author=None, dated=None):
        self.git("add", "-A")
        self.git("commit", "-qm", message, env={"GIT_COMMITTER_DATE": stamp(dated or self.now)})
        return self.head

    def at(self, time, day=None):
        """Set the clock, and run the scheduler as a process that has just started."""
        self.now = datetime.fromisoformat(f"{day or self.now.date()}T{time}Z")
        return chores.do(self.workspace, CHORES["automation.scheduler"])

    def slots(self, key):
        """Oldest first."""
        return Session.run(self.workspace, DAEMON, lambda session: slots.recent(session.state, key, 1000))[::-1]


@dataclass
class Jobs:
    """Like a routine, each writes only the state."""

    timed: list = field(default_factory=list)

    def install(self, monkeypatch):
        monkeypatch.setattr(schedule_list, "everything", lambda _: self.timed)
        return self

    def add(self, key, text, zone=None, then=lambda: None):
        def fire(session, slot):
            session.state.execute("INSERT INTO fired VALUES (?, ?)", (key, stamp(slot)))
            then()

        self.timed.append(Timed(key, key, "/", parse(text, zone), fire))

    @staticmethod
    def fired(clone, key):
        def read(session):
            session.state.execute("CREATE TABLE IF NOT EXISTS fired (key, slot)")
            return [row[0] for row in session.state.execute("SELECT slot FROM fired WHERE key = ?", (key,))]

        return Session.run(clone.workspace, DAEMON, read)


def at_seven(ws):
    """The workspace with no quiet period, after the daemon's first pass, on a clock that stands at 07:00."""
    ws.do("update_settings", quiet_period=0)
    ws.tick()
    clone = Timeless(ws.path)
    clone.at("07:00")
    return clone
