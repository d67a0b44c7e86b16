"""A clock that jumps, either way. Schedules have their own tests of this."""

from contextlib import closing

import pytest

from mustered.model.errors import Unauthenticated
from mustered.model.runs import Failure, RunFailed
from mustered.runs import endings
from mustered.store.session import DAEMON, Session
from mustered.store.state import credentials, runs, state


def accepts(ws, token, kind=credentials.Kind.KEY):
    with closing(state.connect(ws.workspace)) as db:
        try:
            return bool(credentials.authenticate(db, kind, token, ws.workspace.clock()))
        except Unauthenticated:
            return False


def leased(ws):
    """The id and the token of a run that dev has just taken."""
    ws.new(assignee="dev")
    run_id = ws.work("dev")["run"]["id"]
    with closing(state.connect(ws.workspace)) as db:
        dev = Session.run(ws.workspace, DAEMON, lambda session: session.view.member("dev"))
        return run_id, credentials.issue_for_run(db, dev, runs.get(db, run_id), ws.workspace.clock())


def status(ws, run_id):
    ws.tick()
    return ws.do("get_run", id=run_id)["status"]


@pytest.mark.parametrize("hours", [1, 24 * 365])
def test_a_quiet_period_keeps_its_length_when_the_clock_goes_back(led, hours):
    led.do("update_settings", quiet_period=60)
    ref = led.new(assignee="dev")
    led.tick(), led.wait(hours=-hours)
    assert led.work("dev")["run"] is None
    led.wait(seconds=61)
    assert led.work("dev")["run"]["ref"] == ref


@pytest.mark.parametrize("days", [-365, 365])
def test_a_retry_keeps_its_wait_when_the_clock_goes_back_and_ends_early_when_it_leaps(led, days):
    (run_id, _), error = leased(led), RunFailed(Failure.ERROR, "It broke")
    Session.run(led.workspace, DAEMON, lambda session: endings.fail(session, runs.get(session.state, run_id), error))
    led.tick(), led.wait(days=days)
    if days < 0:
        assert led.work("dev")["run"] is None
        led.wait(seconds=31)
    assert led.work("dev")["run"]["ref"] == "WEB-1"


def test_a_lease_keeps_its_length_when_the_clock_goes_back(led):
    run_id, token = leased(led)
    led.wait(minutes=20), led.tick(), led.wait(days=-2), led.tick(), led.wait(minutes=20)
    assert (status(led, run_id), accepts(led, token)) == ("running", True)
    led.wait(minutes=6)
    assert status(led, run_id) != "running"
    assert not accepts(led, token)


def test_a_leap_ahead_ends_a_lease_and_keeps_the_work_and_the_keys(led):
    key, (run_id, token) = led.do("create_key", handle="dev")["key"], leased(led)
    led.wait(days=365)
    assert status(led, run_id) != "running"
    assert (accepts(led, token), accepts(led, key)) == (False, True)
    led.wait(days=-365), led.tick()
    assert (accepts(led, token), ["waits for you" in alert for alert in led.alerts()]) == (False, [True])
    led.do("start_run", ref="WEB-1")
    assert led.work("dev")["run"]["ref"] == "WEB-1"


def test_an_ended_runs_token_stays_dead_when_the_clock_goes_back(led):
    _, token = leased(led)
    led.do("end_run", by="dev")
    led.wait(minutes=10), led.tick(), led.wait(hours=-1)
    assert not accepts(led, token)
    led.tick()
    assert not accepts(led, token)


def test_a_daily_cap_is_neither_lifted_nor_prolonged_when_the_clock_goes_back(led):
    led.do("set_limits", limits=["daily_runs=1"])
    leased(led), led.do("end_run", by="dev")
    ref = led.new(assignee="dev")
    led.tick(), led.wait(days=-365), led.tick(), led.wait(hours=23)
    assert led.work("dev")["run"] is None
    led.wait(hours=2)
    assert led.work("dev")["run"]["ref"] == ref


@pytest.mark.parametrize(("days", "held"), [(-365, True), (365, False)])
def test_an_hourly_cap_keeps_its_length_when_the_clock_goes_back_and_lifts_when_it_leaps(led, days, held):
    led.do("set_limits", limits=["item_runs_per_hour=1"])
    leased(led), led.do("end_run", by="dev"), led.say("WEB-1")
    led.tick(), led.wait(days=days), led.tick(), led.wait(minutes=50 * held)
    if held:
        assert led.work("dev")["run"] is None
        led.wait(minutes=11)
    assert led.work("dev")["run"]["ref"] == "WEB-1"


@pytest.mark.parametrize("kind", [credentials.Kind.BROWSER, credentials.Kind.LINK, credentials.Kind.INVITATION])
def test_sign_ins_and_invitations_last_until_their_date(ws, kind):
    ana = Session.run(ws.workspace, DAEMON, lambda session: session.view.member("ana"))
    with state.opened(ws.workspace) as db:
        secrets = [credentials.issue(db, kind, ana, ws.workspace.clock())[0] for _ in range(3)]
    last_hour, accepted = credentials.LIFETIMES[kind].days * 24 - 1, []
    for secret, hours in zip(secrets, (-1000, 1000 + last_hour, 2), strict=True):
        ws.wait(hours=hours), ws.tick()
        accepted.append(accepts(ws, secret, kind))
    assert accepted == [True, True, False]


def test_comments_and_the_timeline_keep_their_order(led):
    ref = led.new()
    for n, hours in enumerate([0, -2, 5, -5, 0]):
        led.wait(hours=hours), led.say(ref, str(n))
    assert [comment["body"] for comment in led.get(ref)["comments"]] == list("01234")
    assert [event["new"] for event in led.events() if event["field"] == "comment"] == list("01234")
