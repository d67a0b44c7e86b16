"""What a provider's refusal holds, and which connection serves next. No server runs here."""

from dataclasses import replace

import pytest

from mustered.admin import doctor
from mustered.model.errors import Forbidden, Invalid, NotFound, Refused
from mustered.model.runs import Failure, RunFailed
from mustered.runs import connection_pauses, endings, provider_waits, queue, start, wait_time
from mustered.runs.slots import Slots
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON, Session
from mustered.store.state import agent_connections, runs
from mustered.store.state.records import CONNECTIONS, FALLBACKS
from mustered.store.state.runs import Said
from tests.support.services import KEY

NOWHERE = "http://127.0.0.1:9/v1"


def look(ws, work):
    with Session.open(ws.workspace, DAEMON) as session, atomic(session.state):
        return work(session)


def connect(ws, agent, provider, model="big", **options):
    return ws.do("connect_agent", handle=agent, runtime="builtin", provider=provider, model=model, **options)


def start_due(ws):
    """As the dispatcher would. Returns the runs by agent."""

    def work(session):
        due = queue.due(session, CONNECTIONS.keys(session.state), Slots(session))
        begun = (start.begin(session, run, connection_pauses.serving(session, run).runtime) for run in due)
        return {run.agent: run for run in begun}

    ws.wait(seconds=1), ws.tick()
    return look(ws, work)


def refuse(ws, run, failure, wait=None):
    look(ws, lambda session: endings.fail(session, run, RunFailed(failure, "No", wait)))


@pytest.fixture
def ws(ws):
    ws.do("update_settings", quiet_period=0)
    for name in ("one", "two"):
        ws.do("add_provider", name=name, kind="openai", url=NOWHERE, key=KEY)
    connect(ws, "dev", "one")
    return ws


def test_a_limit_holds_only_the_agents_on_that_providers_model(ws):
    connect(ws, "qa", "one"), connect(ws, "pm", "two"), connect(ws, "lead", "one", "small")
    ws.new(assignee="dev"), refuse(ws, start_due(ws)["dev"], Failure.RATE_LIMIT, 600)
    held = ws.new(assignee="qa")
    ws.new(assignee="pm"), ws.new(assignee="lead")
    assert set(start_due(ws)) == {"pm", "lead"}
    assert "big on one has reached a rate limit, and is tried again at " in ws.why(held)
    ws.do("resume", agent="qa")
    assert len(start_due(ws)) == 1  # The limit on runs at once has room for one more.


def test_fallbacks_are_tried_in_order_and_left_when_the_first_is_back(ws):
    connect(ws, "dev", "two", fallback=2), connect(ws, "dev", "one", "small", fallback=1)
    ref, served = ws.new(assignee="dev"), []
    for failure, wait in ((Failure.OVERLOADED, 500), (Failure.AUTHENTICATION, None), (Failure.RATE_LIMIT, 900)):
        run = start_due(ws)["dev"]
        served.append((run.fallback, run.provider, run.model)), refuse(ws, run, failure, wait)
    assert served == [(None, "one", "big"), (1, "one", "small"), (2, "two", "big")]
    assert (start_due(ws), "no fallback is left, and big on one is overloaded" in ws.why(ref)) == ({}, True)
    assert sum("dev goes on with" in alert for alert in ws.alerts()) == 2
    ws.wait(seconds=500)
    assert start_due(ws)["dev"].fallback is None


def test_a_provider_that_stays_down_is_tried_ever_more_rarely_and_pauses_nobody_for_good(ws):
    ws.do("set_limits", limits=["daily_runs=2", "item_runs_per_hour=2", "rounds_without_person=2"])
    ws.new(assignee="dev")
    for seconds in (60, 120, 240, 480, 600, 600):
        refuse(ws, start_due(ws)["dev"], Failure.OVERLOADED), ws.wait(seconds=seconds - 30)
        assert ws.runs("queued")[0]["waits"]["brake"].startswith("provider down until ")
        ws.wait(seconds=30)
    assert (set(start_due(ws)), ws.do("get_limits")["used"]["runs"]) == ({"dev"}, 1)


def test_a_failing_fallback_is_paused_alone_and_failing_work_spends_no_fallback(ws):
    connect(ws, "dev", "two", fallback=1), ws.do("set_limits", limits=["failures_in_a_row=1"])
    ref = ws.new(assignee="dev")
    refuse(ws, start_due(ws)["dev"], Failure.RATE_LIMIT), refuse(ws, start_due(ws)["dev"], Failure.ERROR)
    ws.wait(minutes=1), ws.do("disconnect_agent", handle="dev", fallback=1), connect(ws, "dev", "two", fallback=1)
    refuse(ws, start_due(ws)["dev"], Failure.ERROR)
    assert (start_due(ws), "dev is paused, since its runs fail" in ws.why(ref)) == ({}, True)
    ws.do("resume", agent="dev")
    assert start_due(ws)["dev"].fallback is None


def test_a_waiting_run_gives_way_to_a_fallback_or_to_work_that_needs_its_room(ws):
    def patience(run):
        worth = (s for s in (299, 60, 15) if look(ws, lambda session, s=s: provider_waits.is_worth_it(session, run, s)))
        return next(worth)

    connect(ws, "qa", "one"), connect(ws, "pm", "two"), ws.do("set_limits", limits=["concurrent_runs=1"])
    ws.new(assignee="dev")
    run = start_due(ws)["dev"]
    ws.new(assignee="qa"), ws.tick()
    assert patience(run) == 299
    other = ws.new(assignee="pm")
    ws.tick()
    assert (patience(run), patience(replace(run, steps=1))) == (15, 60)
    ws.do("delete_item", ref=other), ws.tick(), connect(ws, "dev", "two", fallback=1)
    assert (patience(run), ws.runs("running")[0]["id"]) == (15, run.id)


def test_a_sandboxed_routine_never_falls_back_to_an_unconfined_command(ws):
    ws.do("connect_agent", handle="dev", runtime="command", command=["true"], unconfined=True, yes=True, fallback=1)
    ws.new(assignee="dev"), refuse(ws, run := start_due(ws)["dev"], Failure.RATE_LIMIT)
    assert look(ws, lambda session: connection_pauses.serving(session, run)).fallback == 1
    assert look(ws, lambda session: connection_pauses.serving(session, replace(run, sandboxed=True, round=1))) is None


def test_the_doctor_checks_each_fallback(ws):
    options = {"command": ["true"], "env": ["NOT_SET_HERE"], "unconfined": True, "yes": True}
    ws.do("connect_agent", handle="dev", runtime="command", fallback=2, **options)
    found = [(each.topic, each.text) for each in look(ws, lambda session: doctor.examine(session, [])).items]
    assert ("dev's fallback 2", "the variable NOT_SET_HERE is not set here") in found


def test_time_spent_waiting_for_a_provider_is_added_to_the_runs_limit(ws):
    ws.do("set_limits", limits=["run_minutes=2"]), ws.new(assignee="dev")
    run = start_due(ws)["dev"]
    look(ws, lambda session: provider_waits.begin(session, run, "one is overloaded", 240))
    assert "but one is overloaded, so the run waits and tries again at" in ws.do("resume", agent="dev")["message"]
    for minutes, is_overdue in ((4, False), (2, True)):
        ws.wait(minutes=minutes)
        assert look(ws, lambda session: wait_time.is_overdue(session, run)) == is_overdue


def test_a_cli_that_has_had_no_answer_says_so_once_until_its_first_step(ws):
    ws.do("connect_agent", handle="dev", runtime="command", preset="codex", command=["true"], unconfined=True, yes=True)
    ref, run = ws.new(assignee="dev"), start_due(ws)["dev"]
    look(ws, lambda session: runs.record(session.state, run.id, run.started, Said.BRIEFING, "Hello"))
    for seconds in (0, 45, 45):
        ws.wait(seconds=seconds), look(ws, provider_waits.note_silent_clis)
        assert ("has had no answer from its model" in ws.why(ref)) == bool(seconds)
    assert ws.transcript({"id": run.id}).count("no answer") == 1
    look(ws, lambda session: runs.update(session.state, run.id, tokens=10))
    assert "is working on it" in ws.why(ref)


def test_start_and_resume_say_what_still_holds_a_run_and_until_when(ws):
    ws.do("set_limits", limits=["agent_daily_runs=1"]), ws.new(assignee="dev")
    first, ref = start_due(ws)["dev"], ws.new(assignee="dev")
    ws.do("pause", agent="dev")
    assert "ana paused dev\n  → mustered resume dev" in ws.cli("run", "start", ref).stderr
    assert (
        f"but dev has used its 1 run for 24 hours, which holds its runs until {first.started[11:16]} UTC on "
        in (ws.do("resume", agent="dev")["message"])
    )
    waits = ws.do("get_run", id=ref)["waits"]
    assert (waits["page"], waits["until"][10:]) == ("/settings/limits", first.started[10:])


def test_a_fallback_is_an_operators_and_its_secret_is_kept_like_any_other(ws):
    hook = {"handle": "dev", "runtime": "webhook", "url": "http://127.0.0.1:9/hook", "fallback": 1}
    ws.add("bo", role="admin")
    with pytest.raises(Forbidden):
        ws.do("connect_agent", by="bo", **hook)
    secret = ws.do("connect_agent", **hook)["signing_secret"]
    dev = look(ws, lambda session: session.view.agent("dev").id)
    first, second = look(ws, lambda session: agent_connections.of_agent(session.state, dev))
    kept = look(ws, lambda session: [agent_connections.secret(session.state, dev, c) for c in (first, second)])
    assert (kept, look(ws, lambda session: session.mask(secret))) == ([KEY, secret], "[secret]")
    assert secret not in str(ws.do("list_agents"))
    ws.do("remove_member", handle="dev"), ws.tick()
    assert look(ws, lambda session: FALLBACKS.all(session.state)) == {}


def test_what_cannot_be_a_fallback_is_refused_and_a_provider_in_use_stays(ws):
    with pytest.raises(Refused, match="qa is not connected"):
        connect(ws, "qa", "two", fallback=1)
    with pytest.raises(Invalid, match="cannot be a fallback"):
        ws.do("connect_agent", handle="dev", runtime="mcp", fallback=1)
    with pytest.raises(NotFound, match="no fallback 3"):
        ws.do("disconnect_agent", handle="dev", fallback=3)
    ws.cli("agent", "connect", "dev", "builtin", "--provider", "two", "--model", "big", "--fallback", "1")
    assert "dev's fallback 1: big on two is ready" in ws.cli("agent", "list").stderr
    assert "as a fallback" in ws.do("get_uses", kind="provider", name="two")["uses"][0]
    with pytest.raises(Refused, match="still used by dev"):
        ws.do("remove_provider", name="two")
    ws.cli("agent", "disconnect", "dev"), ws.do("remove_provider", name="two")
