"""One agent with several runs at once."""

from itertools import zip_longest

import pytest

from mustered.model.names import new_id
from mustered.model.runs import Failure, RunFailed, RunStatus
from mustered.runs import endings
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON, Caller, Session
from mustered.store.state import runs
from mustered.store.state.records import CONNECTIONS
from tests.support.clone import eventually
from tests.support.features import ACTIONS
from tests.support.sandboxes import send


def connect(ws, folder, agent="dev", **options):
    """Each run notes its token and its folder, and goes on until there is a file named `go` or after its item."""
    script = (
        f'echo "$MUSTERED_TOKEN $PWD" > {folder}/$MUSTERED_ITEM.{agent}; echo "I build $MUSTERED_ITEM"; '
        f"until [ -e {folder}/go -o -e {folder}/$MUSTERED_ITEM ]; do sleep 0.05; done"
    )
    command = ["sh", "-c", script]
    return ws.do(
        "connect_agent", handle=agent, runtime="command", command=command, unconfined=True, yes=True, **options
    )


def under_way(ws, *refs):
    eventually(lambda: sorted(run["ref"] for run in ws.runs("running")) == sorted(refs))


def test_an_agent_fills_its_slots_and_each_run_has_its_own_token_folder_and_transcript(led, hosted, tmp_path):
    connect(led, tmp_path, parallel=4)
    *first, last = [led.new(assignee="dev") for _ in range(5)]
    under_way(led, *first)
    noted = [eventually(lambda ref=ref: (tmp_path / f"{ref}.dev").read_text().split()) for ref in first]
    assert [len(set(each)) for each in zip(*noted, strict=True)] == [4, 4]
    (tmp_path / first[1]).touch()
    under_way(led, first[0], *first[2:], last)
    (tmp_path / "go").touch()
    assert [run["reply"] for run in led.ended(5)] == [f"I build {ref}" for ref in (*first, last)]


def pulled(ws, count, agent="dev"):
    """The refs of that many more runs, each for a client of its own."""
    works = (ws.work(agent, session=new_id()) for _ in range(count))
    return [work["run"] and work["run"]["ref"] for work in works]


def fail(ws, failure, *waits):
    """Each of the runs under way."""
    with Session.open(ws.workspace, DAEMON) as session, atomic(session.state):
        for run, wait in zip_longest(runs.find(session.state, RunStatus.RUNNING), waits):
            endings.fail(session, run, RunFailed(failure, "No", wait))


def dev(ws):
    return next(agent for agent in ws.do("list_agents")["items"] if agent["handle"] == "dev")


def test_one_slot_is_the_default_and_more_are_added_without_disturbing_the_run(led, hosted, tmp_path):
    connect(led, tmp_path)
    first, second = led.new(assignee="dev"), led.new(assignee="dev")
    under_way(led, first)
    eventually(lambda: led.do("why", ref=second)["reasons"][-1]["fix"] == "mustered agent parallel dev 2")
    assert "(2 runs at once)" in led.cli("agent", "parallel", "dev", "2").stdout
    under_way(led, first, second)
    assert len(led.runs()) == 2


def test_the_number_keeps_the_secret_and_outlasts_connecting_again(led):
    made = led.do("connect_agent", handle="dev", runtime="webhook", url="https://example.com/hook")
    led.do("set_parallel", handle="dev", parallel=5)
    with Session.open(led.workspace, DAEMON) as session:
        assert CONNECTIONS.secret(session.state, session.view.agent("dev").id) == made["signing_secret"]
    assert led.do("connect_agent", handle="dev", runtime="mcp")["connection"]["parallel"] == 5
    assert "from 1 to 64" in led.cli("agent", "connect", "dev", "mcp", "--parallel", "0", code=1).stderr
    assert "qa is not connected" in led.cli("agent", "parallel", "qa", "2", code=1).stderr


def test_the_servers_room_grows_with_the_slots_until_it_is_set_and_then_says_that_it_binds(led, hosted, tmp_path):
    assert connect(led, tmp_path, parallel=8)["ceiling"] is None
    assert led.do("get_limits")["limits"][0]["value"] == 10
    led.do("set_limits", limits=["concurrent_runs=1"])
    for command in (("agent", "list"), ("agent", "parallel", "dev", "8"), ("doctor",)):
        assert "mustered limits --set concurrent_runs=8" in led.cli(*command).output
    first, second = led.new(assignee="dev"), led.new(assignee="dev")
    under_way(led, first)
    eventually(lambda: "the limit concurrent_runs is 1" in led.why(second))


def test_an_item_has_one_run_whoever_is_woken(led):
    led.do("connect_agent", handle="dev", runtime="mcp", parallel=3)
    ref = led.new(assignee="dev")
    assert pulled(led, 1) == [ref]
    led.say(ref, "@qa, have a look too")
    assert sorted(led.queued()) == [("dev", ref), ("qa", ref)]
    assert pulled(led, 1) + pulled(led, 1, "qa") == [None, None]
    led.do("end_run", by="dev")
    assert pulled(led, 1, "qa") + pulled(led, 1) == [ref, None]


def test_a_run_that_closes_the_item_of_another_ends_that_one(led):
    led.do("connect_agent", handle="dev", runtime="mcp", parallel=2)
    first, second = led.new(assignee="dev"), led.new(assignee="dev")
    pulled(led, 2)
    caller = Caller("dev", run_id=led.runs(ref=first)[0]["id"])
    ACTIONS["move_item"].perform(led.workspace, caller, {"ref": second, "status": "backlog"})
    led.tick()
    assert [run["status"] for run in led.runs()] == ["running", "cancelled"]


def test_runs_of_one_errand_take_turns_in_its_folder(led):
    led.do("connect_agent", handle="dev", runtime="mcp", parallel=3)
    for errand in ("skill sums", "skill sums", "skill notes"):
        send(led, errand=errand)
    pulled(led, 3)
    assert [run["errand"] for run in led.runs("running")] == ["skill sums", "skill notes"]


def test_urgent_work_goes_first_then_the_longest_chain_and_tasks_have_their_issues_priority(led):
    led.do("connect_agent", handle="dev", runtime="mcp", parallel=9)
    issue = led.new(assignee="ana", priority="urgent")
    low, plain, short, long = (led.new(assignee="dev", priority=each) for each in ("low", None, None, None))
    led.new(assignee="ana", blocked_by=[short])
    led.new(assignee="ana", blocked_by=[led.new(assignee="ana", blocked_by=[long])])
    task, lowered = (led.new(assignee="dev", parent=issue, priority=each) for each in (None, "low"))
    needed = led.new(assignee="dev", priority="low")
    led.new(assignee="ana", priority="high", blocked_by=[needed])
    assert pulled(led, 7) == [task, needed, long, short, plain, low, lowered]


def test_an_urgent_bug_is_triaged_before_older_features_and_its_task_is_built_first(led):
    issues = [led.new("Feature"), led.new("Feature"), led.new("Bug", priority="urgent")]
    assert led.work("pm")["run"]["ref"] == issues[-1]
    tasks = [led.new(by="pm", parent=issue, skill="backend") for issue in issues]
    led.do("end_run", by="pm")
    assert led.work("dev")["run"]["ref"] == tasks[-1]


def test_old_work_gets_every_fourth_start_under_a_stream_of_urgent_work(led):
    old = [led.new(assignee="dev", priority="low") for _ in range(2)]
    led.tick(), led.wait(hours=2)
    urgent, order = [led.new(assignee="dev", priority="urgent") for _ in range(5)], []
    for _ in range(7):
        order += pulled(led, 1)
        led.do("end_run", by="dev")
    assert order == [*urgent[:3], old[0], *urgent[3:], old[1]]


def test_old_work_gets_its_turn_though_an_older_run_cannot_start(led):
    parked = led.new(assignee="ana", blocked_by=[led.new(assignee="ana")])
    led.do("comment", ref=parked, body="@dev, have a look once this is free")
    led.tick(), led.wait(minutes=1)
    old = led.new(assignee="dev", priority="low")
    led.tick(), led.wait(hours=2)
    urgent, order = [led.new(assignee="dev", priority="urgent") for _ in range(4)], []
    for _ in range(5):
        order += pulled(led, 1)
        led.do("end_run", by="dev")
    assert order == [*urgent[:3], old, urgent[3]]


def test_the_cap_on_runs_holds_among_those_that_start_together(led, hosted, tmp_path):
    led.do("set_limits", limits=["agent_daily_runs=2"])
    refs = [led.new(assignee="dev") for _ in range(4)]
    led.tick(), connect(led, tmp_path, parallel=4)
    under_way(led, *refs[:2])
    assert "has used its 2 runs" in led.why(refs[2])


def test_no_further_run_starts_on_money_that_those_under_way_are_likely_to_use(led):
    led.do("connect_agent", handle="dev", runtime="mcp", parallel=8)
    refs = [led.new(assignee="dev") for _ in range(5)]
    first = led.work("dev")["run"]
    with Session.open(led.workspace, DAEMON) as session:
        runs.update(session.state, first["id"], cost=7.0)
    led.do("end_run", by="dev")
    assert pulled(led, 3) == [*refs[1:3], None]
    assert "likely to use what is left of agent_daily_dollars" in led.why(refs[3])


def test_runs_that_fail_together_count_as_one_try(led):
    led.do("connect_agent", handle="dev", runtime="mcp", parallel=4)
    refs = [led.new(assignee="dev") for _ in range(4)]
    for _ in range(3):
        assert not dev(led)["paused"]
        assert pulled(led, 4) == refs
        led.wait(seconds=1), fail(led, Failure.ERROR), led.wait(minutes=2)
    assert "its runs fail" in dev(led)["paused"]


def test_a_rate_limit_that_meets_all_runs_pauses_once_and_for_the_longest_that_was_asked(led):
    led.do("connect_agent", handle="dev", runtime="mcp", parallel=4)
    refs = [led.new(assignee="dev") for _ in range(4)]
    assert pulled(led, 4) == refs
    led.wait(seconds=1), fail(led, Failure.RATE_LIMIT, 600, 300, 300, 300), led.wait(seconds=400)
    assert pulled(led, 1) == [None]
    led.wait(seconds=201)
    assert pulled(led, 4) == refs


@pytest.mark.parametrize(("filer", "status"), [("ana", "running"), ("pm", "held")])
def test_the_breaker_lets_a_persons_backlog_through_and_not_an_agents(led, monkeypatch, filer, status):
    monkeypatch.setattr("mustered.runs.wakeups.MOST_ITEMS_A_COMMIT", 1)
    led.do("set_limits", limits=["items_without_person=1"])
    led.do("connect_agent", handle="dev", runtime="mcp", parallel=4)
    first = led.new(assignee="dev")
    later = [led.new(by=filer, assignee="dev", blocked_by=[first]) for _ in range(2)]
    assert pulled(led, 2) == [first, None]
    led.move(first, "review", by="dev"), led.work("lead"), led.move(first, "done", by="lead")
    pulled(led, 2)
    assert [run["ref"] for run in led.runs(status)] == later
