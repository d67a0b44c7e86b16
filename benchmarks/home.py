"""Times Home and the board for a large, busy team. Run it from the top folder: .venv/bin/python -m benchmarks.home

No daemon runs, so the team stays as it was set up. Each figure is the median CPU time of a request."""

import statistics
import time
from dataclasses import replace
from datetime import timedelta

import click

from tests.support.home import furnish, leave_users_home

ITEMS, AGENTS, QUEUED, FAILED, PULLS, FOR_ME, RUNS_A_DAY, PAST_RUNS = 10_000, 200, 1000, 50, 100, 10, 2000, 200_000
WEEK = 7 * RUNS_A_DAY
PATHS = ("/home", "/boards/WEB", "/search")


def team(folder):
    """Every agent is at work. The items with pull requests and failures are on the board's first page."""
    from benchmarks.speed import boards
    from tests.support.clone import Clone
    from tests.support.project import Project, code_repository

    ws = Clone(boards.mustered(ITEMS)).clone(folder / "ws")
    ws.git("remote", "remove", "origin")
    for n in range(AGENTS):
        ws.write(f"members/agent{n}.md", f"---\nid: a{n:05}\nname: Agent {n}\nrole: agent\n---\n")
    free = [item for item in ws.do("list_items", limit=0)["items"] if not item["waiting_on"]]
    in_review, others = free[:PULLS], free[PULLS : PULLS + FAILED + AGENTS + QUEUED]
    for n, item in enumerate((*in_review, *others)):
        holder = "ana" if n < FOR_ME else f"agent{n % AGENTS}"
        ws.replace(item["path"], f"assignee: {item['assignee']}", f"assignee: {holder}")
        if n < PULLS:
            ws.replace(item["path"], f"status: {item['status']}", "status: review\nhanded_off_by: dev")
    ws.commit()
    project = Project(ws, *code_repository(folder))
    ws.do("set_repository", board="WEB", url=str(project.origin.path), development="develop")
    project.push_by_hand(f"task/{in_review[0]['ref']}", "app.py", "pass\n")
    ws.do("open_pull_request", ref=in_review[0]["ref"])
    ws.do("set_limits", limits=["daily_runs=5000", "daily_dollars=5000", "daily_tokens=5000000000"])
    return ws, [item["ref"] for item in in_review], [item["ref"] for item in others]


def add_work(session, in_review, others):
    from mustered.model.connections import Connection
    from mustered.model.runs import RunStatus
    from mustered.model.runtimes import Runtime
    from mustered.model.times import instant
    from mustered.runs import queue
    from mustered.store.state import repositories, runs
    from mustered.store.state.records import CONNECTIONS

    db, view, now = session.state, session.view, instant(session.now)
    db.execute("DELETE FROM runs")
    (first,) = repositories.pulls_of(db, view.item(in_review[0]).id)
    for n, ref in enumerate(in_review[1:], 2):
        repositories.link(db, repositories.save_pull(db, replace(first, number=n)), view.item(ref).id)
    for n, item in enumerate(map(view.item, others)):
        run = queue.new_run(session, view.members[item.assignee], item)
        CONNECTIONS.put(db, run.agent_id, Connection(Runtime.MCP))
        if n < FAILED:
            run = replace(run, status=RunStatus.OUT_OF_STEPS, started=now, ended=now)
        elif n < FAILED + AGENTS:
            run = replace(run, status=RunStatus.RUNNING, started=now, runtime=Runtime.MCP)
            for _ in range(20):
                runs.record(db, run.id, now, runs.Said.MESSAGE, "I will read the tests first.")
        runs.save(db, run)
    add_ended(session, range(WEEK))


def add_ended(session, ages):
    """One in ten failed. For every twenty that are over a week old, there is a merged pull request."""
    from mustered.model.times import instant

    columns = "id, status, receipt, agent_id, agent, item_id, ref, reasons, queued, not_before, chain, started, ended"
    values = "?1, ?2, ?2, ?3, 'agent', ?4, '', '[]', ?5, ?5, ?1, ?5, ?5, 1, 100000, 0.25, ?6"
    session.state.executemany(
        f"INSERT INTO runs ({columns}, steps, tokens, cost, reply) VALUES ({values})",
        (
            (
                *(f"r{n}", "completed" if n % 10 else "failed", f"a{n % AGENTS:05}", f"i{n // 20}"),
                *(instant(session.now - timedelta(days=n / RUNS_A_DAY)), "Done. " * 50),
            )
            for n in reversed(ages)
        ),
    )
    merged = "INSERT INTO pulls SELECT repository, ?, 'merged', data FROM pulls LIMIT 1"
    session.state.executemany(merged, zip(n for n in ages[::20] if n >= WEEK))


def timed(label, work):
    def once():
        began = time.process_time()
        work()
        return time.process_time() - began

    click.echo(f"{label}: {1000 * statistics.median([once() for _ in range(8)][1:]):.0f} ms")


def main(folder):
    from mustered.runs.start import Addresses
    from mustered.server.app import App
    from mustered.server.flask_app import flask_app
    from mustered.store.disk.sqlite import atomic
    from mustered.store.session import DAEMON, Session

    def get(path):
        assert 'id="preparing"' not in (reply := browser.get(path)).text and reply.status_code == 200, reply.text

    ws, in_review, others = team(folder)
    organizations = App([ws.workspace], Addresses("http://localhost", "http://localhost")).organizations
    (served,) = organizations.served
    browser = flask_app(served.gate, served.live.watcher, organizations).test_client()
    browser.get(ws.do("create_signin_link")["url"])
    ws.do("get_overview")
    for label, add in (
        ("With a week of runs", lambda session: add_work(session, in_review, others)),
        (
            f"With {PAST_RUNS:,} older runs",
            lambda session: add_ended(session, range(WEEK, WEEK + PAST_RUNS)),
        ),
    ):
        with Session.open(ws.workspace, DAEMON) as session, atomic(session.state):
            add(session)
        home = ws.do("get_overview")
        totals = {name: home[f"{name}_total"] for name in ("needs", "queued", "failed", "pulls", "agents")}
        click.echo(f"{label}: {len(home['running'])} running, {totals}")
        for path in PATHS:
            timed(f"  {path}", lambda path=path: get(path))
        for action in ("get_overview", "list_needs"):
            timed(f"  {action}", lambda action=action: ws.do(action))


if __name__ == "__main__":
    with leave_users_home() as home:
        from mustered.store.disk import connection_pool

        with connection_pool.keeping():
            main(furnish(home))
