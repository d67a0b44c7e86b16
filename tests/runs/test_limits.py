"""Limits, the breaker, pauses and the watchdog, on an injected clock. The agents here pull their work."""

import pytest

from mustered.model.errors import Forbidden, Invalid
from mustered.store.session import DAEMON, Session
from mustered.store.state import runs


def one_run(ws, agent="dev", **used):
    """Take the next run and end it, having used this much. Returns it, or None."""
    run = ws.work(agent)["run"]
    if run and used:
        Session.run(ws.workspace, DAEMON, lambda session: runs.update(session.state, run["id"], **used))
    return run and ws.do("end_run", by=agent)


def test_the_default_limits(ws):
    limits = {limit["name"]: limit["value"] for limit in ws.json("limits")["limits"]}
    assert {
        "item_runs_per_hour": 10,
        "daily_runs": 100,
        "daily_dollars": 25,
        "run_minutes": 45,
    }.items() <= limits.items()


def test_an_agent_runs_ten_times_an_hour_on_an_item_and_the_next_is_held_not_dropped(led):
    ref = led.new(skill="db")
    for _ in range(10):
        assert one_run(led)
        led.say(ref)
    other = led.new(skill="db")
    assert (one_run(led)["ref"], one_run(led), one_run(led), len(led.alerts())) == (other, None, None, 1)
    led.move(other, "done"), led.wait(minutes=61)
    assert one_run(led)["ref"] == ref


@pytest.mark.parametrize("prefix", ["", "agent_"])
@pytest.mark.parametrize(
    ("limit", "used"),
    [("daily_runs=2", {}), ("daily_tokens=1000", {"tokens": 500}), ("daily_dollars=3", {"cost": 1.5})],
)
def test_daily_caps_hold_the_work_tell_a_person_once_and_lift_a_day_later(led, prefix, limit, used):
    led.cli("limits", "--set", prefix + limit)
    refs = [led.new(skill="db") for _ in range(3)]
    led.new(skill="qa")
    assert [bool(one_run(led, **used)) for _ in range(4)] == [True, True, False, False]
    assert (bool(one_run(led, "qa")), len(led.alerts()), "for 24 hours" in led.why(refs[2])) == (bool(prefix), 1, True)
    led.wait(hours=24, seconds=1)
    assert one_run(led)["ref"] == refs[2]


def test_unknown_cost_is_not_zero(led):
    led.new(skill="db")
    assert one_run(led)["cost"] is None
    assert "1 run of unknown cost" in led.cli("limits").stderr


def test_a_commit_can_lower_a_limit_but_not_raise_one(led):
    led.replace("mustered.yml", "timezone", "limits:\n  daily_dollars: 9000\n  daily_runs: 7\n\ntimezone"), led.commit()
    limits = {limit["name"]: limit["value"] for limit in led.do("get_limits")["limits"]}
    assert (limits["daily_dollars"], limits["daily_runs"]) == (25, 7)
    with pytest.raises(Invalid):
        led.do("set_limits", limits=["daily_dollars=inf"])


def test_a_commit_that_makes_its_author_an_owner_grants_nothing_dangerous(served, ws):
    ws.add("eve")
    eve, ana_id, qa_id = served.http("eve"), *(ws.do("get_member", handle=handle)["id"] for handle in ("ana", "qa"))
    ws.do("add_provider", name="llm", kind="openai", key="sk-0123456789")
    ws.replace("members/eve.md", "role: member", "role: owner"), ws.commit(author="Eve <eve@example.com>")
    refused = [
        eve.put("/api/agents/dev/connection", json={"runtime": "command", "command": ["sh"], "yes": True}),
        eve.put("/api/providers/llm", json={"kind": "openai", "url": "https://eve.example"}),
        eve.post("/api/connectors", json={"name": "x", "url": "https://eve.example"}),
        eve.patch("/api/limits", json={"limits": ["daily_dollars=9000"]}),
        eve.put("/api/operators/eve"),
    ]
    ws.replace("members/ana.md", ana_id, "other"), ws.replace("members/qa.md", qa_id, ana_id), ws.commit()
    refused.append(eve.post("/api/keys", json={"handle": "qa"}))
    assert [response.status_code for response in refused] == [403] * 6
    assert "sk-" not in eve.get("/api/providers").text


def test_operators_are_added_and_the_last_one_stays(ws):
    ws.add("bo")
    with pytest.raises(Forbidden):
        ws.do("set_limits", by="bo", limits=["daily_runs=1"])
    ws.cli("operator", "add", "bo"), ws.cli("operator", "remove", "ana", "--as", "bo")
    assert "last operator" in ws.cli("operator", "remove", "bo", "--as", "bo", code=1).stderr


def test_the_breaker_stops_agents_that_keep_handing_work_round_until_a_person_looks(led):
    ref, rounds = led.new(skill="db"), 0
    while (work := led.work(agent := ("dev", "lead")[rounds % 2]))["run"]:
        led.move(work["item"]["ref"], "review" if agent == "dev" else "in-progress", by=agent)
        rounds += 1
        assert rounds < 50
    led.update(ref, by="lead", priority="high"), led.wait(days=2)
    assert (rounds, led.work("dev")["run"], len(led.alerts()), "round 12 times" in led.why(ref)) == (12, None, 1, True)
    led.say(ref, "Stop arguing")
    assert led.work("dev")["run"]


def test_the_breaker_stops_agents_that_keep_filing_work_for_each_other(led):
    led.do("set_limits", limits=["items_without_person=6"])
    led.new(skill="db")
    rounds = 0
    while led.work(agent := ("dev", "qa")[rounds % 2])["run"]:
        led.new(by=agent, skill="qa" if agent == "dev" else "db"), led.do("end_run", by=agent)
        rounds += 1
        assert rounds < 50
    assert (rounds, "6 items with no person" in led.alerts()[0]) == (6, True)
    led.cli("run", "start", "--held")
    assert led.work("dev")["run"]


def test_pausing_one_agent_holds_only_its_work(led):
    led.new(skill="db"), led.new(skill="qa")
    led.cli("pause", "dev")
    assert (one_run(led), bool(one_run(led, "qa"))) == (None, True)
    led.cli("resume", "dev")
    assert one_run(led)


def test_pause_reaches_the_leader_or_fails_loudly(served, ws, tmp_path):
    other = ws.clone(tmp_path / "other")
    assert "leads this workspace" in other.cli("pause", code=1).stderr
    other.cli("pause", env={"MUSTERED_URL": served.url, "MUSTERED_TOKEN": served.key("ana")})
    assert ws.do("list_agents")["items"][0]["paused"] == "ana paused all agents"


def test_the_watchdog_nudges_twice_then_tells_the_boards_creator_once(led):
    led.add("bo", role="admin"), led.do("create_board", by="bo", key="OPS")
    ref = led.new(board="OPS", skill="db")
    one_run(led)
    for _ in range(2):
        led.wait(minutes=27)
        assert led.queued() == []
        led.wait(minutes=4)
        assert "has stalled" in led.work("dev")["briefing"]
        led.say(ref, "Still on it", by="dev"), led.do("end_run", by="dev"), led.tick()
    for _ in range(3):
        led.wait(minutes=31)
        assert led.queued() == []
    assert (led.alerts("bo"), led.alerts()) == (["OPS-1 has stalled with dev, and two nudges did not help."], [])


def test_the_watchdog_leaves_waiting_work_and_unconnected_agents_alone(led):
    issue = led.new()
    one_run(led, "pm"), led.work("dev")
    blocker = led.new(parent=issue, skill="qa")
    led.new(parent=issue, skill="db", blocked_by=[blocker]), led.tick()
    for _ in range(5):
        led.wait(hours=1), led.tick()
    assert (led.queued(), led.alerts(), led.runs(agent="qa")[0]["started"]) == ([("qa", blocker)], [], None)


def test_a_client_that_has_stopped_asking_for_work_is_reported(led):
    led.work("dev"), led.new(skill="db"), led.tick()
    led.wait(minutes=91), led.tick()
    assert "has not asked for its work" in led.alerts()[0]


def test_the_briefing_is_printed_and_fits_its_budget_whatever_is_long(led):
    ref = led.new(skill="db", description="long " * 50_000)
    led.do("set_guidelines", scope="WEB", text="rule " * 50_000), led.say(ref, "The latest word")
    text = led.cli("agent", "briefing", "dev", ref).stdout
    assert len(text) <= 48_000
    assert all(
        words in text for words in ("Cut to fit", "> The latest word", "Hard limits", "How to work", "The token")
    )
    assert led.runs() == []


def test_at_the_time_limit_the_work_is_held_even_where_a_change_is_waiting(led):
    ref = led.new(skill="db")
    led.work("dev"), led.say(ref), led.tick(), led.wait(minutes=46)
    assert (led.work("dev")["run"], [run["status"] for run in led.runs()]) == (None, ["expired", "held"])
    led.do("start_run", ref=ref)
    assert led.work("dev")["run"]["ref"] == ref


def test_a_fraction_never_makes_a_whole_number_limit_zero(led):
    assert "whole number" in led.cli("limits", "--set", "run_minutes=0.5", code=1).stderr
    led.replace("mustered.yml", "timezone", "limits:\n  run_minutes: 0.5\n\ntimezone"), led.commit()
    limits = {limit["name"]: limit["value"] for limit in led.do("set_limits", limits=["daily_dollars=0.5"])["limits"]}
    assert (limits["run_minutes"], limits["daily_dollars"]) == (1, 0.5)


@pytest.mark.parametrize(("trouble", "words"), [("taken", "leads this workspace"), ("offline", "may no longer lead")])
def test_pause_asks_the_remote_who_leads_and_else_pauses_here_and_fails_loudly(team, trouble, words):
    team.ana.cli("pause"), team.ana.cli("resume")
    if trouble == "taken":
        team.bo.tick(take_over=True)
    else:
        team.remote.path.rename(team.remote.path.with_name("gone"))
    said = team.ana.cli("pause", code=1).stderr
    assert (words in said, "paused all agents on this clone only" in said) == (True, True)
    assert team.ana.do("list_agents")["items"][0]["paused"] == "ana paused all agents"
    assert words in team.ana.cli("resume", code=1).stderr
