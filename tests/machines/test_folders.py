"""Each piece of work has a folder of its own."""

import pytest

from mustered.machines import run_folders
from mustered.model.errors import NotFound
from mustered.store.session import DAEMON, Session
from mustered.store.state import runs
from tests.support import routines
from tests.support.commands import shell
from tests.support.sandboxes import needs_bubblewrap, send


def during(ws, name, action, **arguments):
    """One run of a routine, which calls one tool."""
    ws.do("run_routine", name=name), ws.work("dev")
    try:
        return ws.do(action, by="dev", **arguments)
    finally:
        ws.do("end_run", by="dev"), routines.follow(ws)


def found(ws, name):
    return during(ws, name, "list_files")["entries"]


@pytest.fixture
def two(led):
    led.do("connect_agent", handle="dev", runtime="mcp")
    routines.add(led, "payroll", sandbox=True), routines.add(led, "digest", sandbox=True)


@needs_bubblewrap
def test_a_routine_keeps_its_files_through_edits_and_neither_another_nor_a_namesake_finds_them(led, two):
    during(led, "payroll", "write_file", path="token", text="secret")
    led.do("update_routine", name="payroll", prompt="Pay everyone.")
    assert (found(led, "payroll"), found(led, "digest")) == (["token"], [])
    led.git("rm", "-q", "routines/payroll.md"), led.commit(), led.git("revert", "--no-edit", "HEAD")
    assert found(led, "payroll") == []


def test_a_command_has_a_folder_for_each_item_routine_and_scheduled_skill(led, hosted):
    shell(led, "echo x >> runs; wc -l < runs")
    first = led.new(assignee="dev")
    routines.add(led)
    starts = (
        lambda: led.new(assignee="dev"),
        lambda: led.do("run_routine", name="digest"),
        lambda: send(led, sandboxed=False, errand="skill c#"),
        lambda: led.say(first),
    )
    for count, start in enumerate(starts, 1):
        led.ended(count), start()
    assert [run["reply"].strip() for run in led.ended(5)] == ["1", "1", "1", "1", "2"]


@needs_bubblewrap
def test_work_that_used_its_agents_one_folder_starts_with_a_copy_and_new_work_does_not(led, two):
    led.do("run_routine", name="payroll"), routines.answer(led, "Done")
    with Session.open(led.workspace, DAEMON) as session:  # As 0.1.0 left it.
        session.state.execute("DELETE FROM records WHERE kind = 'folder'")
        (run,) = runs.find(session.state)
        (old := run_folders.root(session.state) / f"dev-{run.agent_id[:6]}").mkdir(parents=True)
    (old / "ledger").write_text("42"), (old / "link").symlink_to(led.path / "mustered.yml")
    assert found(led, "payroll") == ["ledger", "link@"]
    during(led, "payroll", "delete_file", path="ledger")
    with pytest.raises(NotFound):
        during(led, "payroll", "read_file", path="ledger")
    assert (found(led, "digest"), (old / "ledger").read_text()) == ([], "42")
    assert str(old) in led.cli("doctor").stdout
