from dataclasses import replace
from datetime import UTC, datetime

import pytest

from tests.support.clone import Clone


class Dated(Clone):
    """Mustered and git both work at the time that the test sets, in March 2030. The 4th is a Monday."""

    now = datetime(2030, 3, 1, tzinfo=UTC)

    def at(self, day, hour=0, minute=0):
        self.now = datetime(2030, 3, day, hour, minute, tzinfo=UTC)
        return self

    @property
    def workspace(self):
        return replace(super().workspace, clock=lambda: self.now)

    def git(self, *args, date=None, **options):
        dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), date or self.now.isoformat())
        return super().git(*args, env=dates, **options)

    def clone(self, *args, **options):
        return Dated(super().clone(*args, **options).path)

    def insights(self, since="2030-03-04", **arguments):
        return self.do("get_insights", since=since, **arguments)

    def finished(self, **arguments):
        """Each finished item's day and hour."""
        return {each["ref"]: each["finished"][8:13] for each in self.insights(**arguments)["finished"]}

    def receipt(self, run, ref, cost):
        name = self.get(ref)["name"]
        self.write(
            f"runs/2030/03/04/{run}.md", f"---\nagent: dev\nitem: {name}\noutcome: completed\ncost: {cost}\n---\n"
        )

    def imported(self, number, status, **fields):
        lines = "".join(f"{key}: {value}\n" for key, value in {"source": f"jira:OLD-{number}", **fields}.items())
        text = f"---\ntitle: Old {number}\nstatus: {status}\n{lines}---\n"
        self.write(f"boards/WEB/items/0000/WEB-{number}-old.aaa{number:03}.md", text)


@pytest.fixture
def dated(ws):
    return Dated(ws.path)
