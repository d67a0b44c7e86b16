"""Times insights on a long history. Run it from the top folder: .venv/bin/python -m benchmarks.insights [ITEMS]"""

import subprocess
import sys
import time
from datetime import UTC, datetime
from random import Random

import click

from tests.support.home import furnish, leave_users_home

DAY = 86400


def commits(items, days):
    """Each item is filed, started, reviewed and mostly finished, with a receipt: its time, path and text."""
    random, now = Random(1), int(time.time())
    for number in range(1, items + 1):
        at, name = now - days * DAY + number * days * DAY // (items + 1), f"WEB-{number}-item.{number:06}"
        head = (
            f"title: {random.choice(('Fix', 'Add', 'Speed up'))} the {random.choice(('login', 'search', 'export'))}\n"
        )
        head += f"created: {datetime.fromtimestamp(at, UTC):%FT%TZ}\nmilestone: m{number * 20 // (items + 1)}\n"
        sent_back = ["in-progress", "review"] * (random.random() < 0.2)
        for status in ["backlog"] if random.random() < 0.1 else ["todo", "in-progress", "review", *sent_back, "done"]:
            text = f"---\n{head}status: {status}\nassignee: {random.choice(('ana', 'dev'))}\n---\n"
            yield at, f"boards/WEB/items/{number // 100 * 100:04}/{name}.md", text
            if status == "done":
                text = f"---\nagent: dev\nitem: {name}\ncost: {random.expovariate(1):.4f}\n---\n"
                yield at, f"runs/{datetime.fromtimestamp(at, UTC):%Y/%m/%d}/run{number}.md", text
            at += int(random.expovariate(1 / (1.5 * DAY)))


def fill(ws, items, days):
    for n in range(20):
        ws.write(f"boards/WEB/milestones/m{n}.md", f"---\ntitle: Release {n}\n---\n")
    ws.commit()
    branch, stream = ws.git("symbolic-ref", "HEAD"), []
    for at, path, text in sorted(each for each in commits(items, days) if each[0] < time.time()):
        stream.append(f"commit {branch}\ncommitter Ana <ana@example.com> {at} +0000\ndata 4\nWork\n")
        stream.append(f"from {ws.head}\n" if len(stream) == 1 else "")
        stream.append(f"M 644 inline {path}\ndata {len(text)}\n{text}\n")
    subprocess.run(["git", "-C", ws.path, "fast-import", "--quiet"], input="".join(stream).encode(), check=True)
    ws.git("reset", "-q", "--hard")
    ws.git("repack", "-adfq")


def timed(label, work):
    began = time.process_time()
    work()
    click.echo(f"{label}: {time.process_time() - began:.2f} s of CPU")


if __name__ == "__main__":
    with leave_users_home() as folder:
        from mustered.insights.actions import burn_ups
        from mustered.store.session import DAEMON, Session
        from tests.support.clone import Clone

        ws = Clone.init(furnish(folder) / "ws")
        fill(ws, int(sys.argv[1]) if sys.argv[1:] else 10_000, 3 * 365)
        click.echo(f"{ws.do('list_items', all=True)['total']} items, {ws.git('rev-list', '--count', 'HEAD')} commits")
        timed("The first time", lambda: ws.do("get_insights"))
        ws.new()
        timed("After a new commit", lambda: ws.do("get_insights"))
        timed("Again, 30 days", lambda: ws.do("get_insights"))
        timed("Again, all time", lambda: ws.do("get_insights", since="all"))
        timed("20 burn-ups", lambda: Session.run(ws.workspace, DAEMON, lambda session: burn_ups(session, "WEB")))
