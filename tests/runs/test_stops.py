"""What a person stopped stays stopped, until a person starts it again."""

import pytest

from mustered.code.pulls import repository_events
from mustered.model.code import Outcome
from mustered.model.errors import Forbidden, MusteredError, NotFound, Refused
from mustered.store.session import DAEMON, Session
from mustered.store.state import code_news
from tests.support import routines
from tests.support.browsers import signed_in_as


def stop(ws, *, meanwhile=lambda ref: None):
    ws.do("connect_agent", handle="dev", runtime="mcp")
    ref = ws.new(assignee="dev")
    ws.work("dev"), meanwhile(ref), ws.tick()
    ws.cli("run", "cancel", ref)
    return ref


def news_of_its_code(ws, ref):
    with Session.open(ws.workspace, DAEMON) as session:
        code_news.add(
            session.state, code_news.News("key", session.view.item(ref).id, Outcome.WAKE_ASSIGNEE, "A check failed.")
        )
        repository_events.tell_all(session)


def a_blocker_closes(ws, ref):
    ws.do("link_items", by="pm", ref=ref, blocked_by=[blocker := ws.new(by="pm", assignee="ana")]), ws.tick()
    ws.move(blocker, "done")


@pytest.mark.parametrize(
    "event",
    [
        lambda ws, _: ws.wait(minutes=32),
        lambda ws, ref: ws.update(ref, by="pm", priority="high"),
        lambda ws, ref: ws.say(ref, "@dev go on", by="pm"),
        lambda ws, ref: ws.update(ref, by="pm", assignee="qa"),
        lambda ws, _: ws.do("start_run", held=True),
        news_of_its_code,
        a_blocker_closes,
    ],
    ids=["watchdog", "edit", "comment", "reassignment", "held runs", "news", "blocker"],
)
def test_nothing_else_starts_a_stopped_item(led, event):
    ref = stop(led)
    led.tick(), event(led, ref), led.tick()
    assert [led.work(agent)["run"] for agent in ("dev", "qa", "lead")] == [None] * 3


def test_a_run_that_waited_on_the_item_does_not_start_and_what_it_was_for_is_kept(led):
    ref = stop(led, meanwhile=lambda ref: led.say(ref, "@dev use Postgres"))
    assert led.work("dev")["run"] is None
    led.cli("run", "start", ref)
    assert "use Postgres" in led.work("dev")["briefing"]


def test_changes_that_no_server_has_seen_yet_do_not_undo_a_later_stop(led):
    ref = led.new(assignee="dev")
    led.work("dev"), led.move(ref, "in-progress"), led.say(ref), led.cli("run", "cancel", ref)
    assert led.work("dev")["run"] is None


def test_an_agent_cannot_claim_it(led):
    ref = stop(led)
    with pytest.raises(NotFound):
        led.do("claim", by="dev")
    with pytest.raises(Refused, match="on hold"):
        led.do("claim", by="dev", ref=ref)


def test_a_new_leader_leaves_it_stopped(team):
    ref = stop(team.ana)
    team.sync(), team.bo.tick(take_over=True)
    assert (team.bo.queued(), "ana stopped it" in team.bo.why(ref)) == ([], True)


@pytest.mark.parametrize(
    "go_on",
    [
        lambda ws, ref: ws.cli("run", "start", ref),
        lambda ws, ref: ws.move(ref, "in-progress"),
        lambda ws, ref: ws.update(ref, assignee="dev"),
        lambda ws, ref: ws.say(ref, "Try it with Postgres"),
    ],
    ids=["start", "move", "assign", "comment"],
)
def test_a_person_starts_it_again_once(led, go_on):
    ref = stop(led)
    led.tick(), go_on(led, ref)
    assert (led.get(ref)["hold"], led.work("dev")["run"]["ref"]) == (None, ref)
    led.do("end_run", by="dev")
    assert [run["status"] for run in led.runs()] == ["cancelled", "completed"]


def test_it_says_who_stopped_it_and_what_starts_it(led, hosted):
    ref = stop(led)
    (reason,) = led.do("why", ref=ref)["reasons"]
    assert "ana stopped it" in reason["text"]
    assert reason["fix"] == f"mustered run start {ref}"
    board, item = (signed_in_as(hosted, "ana").get(path).text for path in ("/boards/WEB", f"/items/{ref}"))
    assert ("stopped by ana" in board, "Start dev again" in item) == (True, True)


def test_where_the_stop_cannot_be_committed_the_work_still_waits_for_a_person(led):
    led.do("connect_agent", handle="dev", runtime="mcp")
    ref = led.new(assignee="dev")
    led.work("dev"), (merging := led.write(".git/MERGE_HEAD", f"{led.head}\n"))
    with pytest.raises(MusteredError, match="the run has ended"):
        led.do("cancel_run", id=ref)
    merging.unlink(), news_of_its_code(led, ref), led.wait(minutes=32)
    assert (led.work("dev")["run"], "waits for a person: ana stopped it" in led.why(ref)) == (None, True)


def test_ending_an_answer_to_a_mention_leaves_the_item_to_its_holder(led):
    ref = led.new(assignee="ana")
    led.say(ref, "@dev why?"), led.work("dev"), led.say(ref, "@dev well?"), led.tick()
    led.cli("run", "cancel", ref)
    assert (led.work("dev")["run"], led.get(ref)["hold"]) == (None, None)


def test_the_rest_of_a_chain_that_was_ended_does_not_go_on(led):
    routines.add(led, iterations=3), led.do("run_routine", name="digest")
    led.do("cancel_run", id=led.work("dev")["run"]["id"])
    routines.follow(led), led.wait(minutes=32), routines.follow(led)
    assert (led.work("dev")["run"], routines.firings(led)[0]["status"]) == (None, "cancelled")


def test_a_chat_message_whose_run_was_ended_is_not_answered_later(led):
    led.do("connect_agent", handle="pm", runtime="mcp"), led.do("send_message", text="Tidy the board")
    led.do("cancel_run", id=led.work("pm")["run"]["id"])
    led.chore("chat.replies"), led.wait(minutes=32), led.chore("chat.replies")
    assert led.work("pm")["run"] is None


def test_a_client_that_has_not_heard_of_the_stop_cannot_hand_the_item_on_or_close_it(led):
    ref = stop(led)
    for column in ("review", "done"):
        with pytest.raises(Forbidden, match=r"ana stopped|on hold"):
            led.move(ref, column, by="dev")


@pytest.mark.parametrize(("agent", "is_resumed"), [(None, False), ("dev", False), ("dev", True)])
def test_a_new_leader_keeps_the_pauses_that_people_set(team, agent, is_resumed):
    team.ana.new(assignee="dev"), team.sync(), team.ana.chore("daemon.heartbeat")
    team.ana.do("pause", agent=agent), team.ana.chore("daemon.heartbeat")
    if is_resumed:
        team.ana.do("resume"), team.ana.chore("daemon.heartbeat")
    team.bo.tick(take_over=True)
    assert bool(team.bo.work("dev")["run"]) == is_resumed
    team.bo.do("resume")
    assert team.bo.work("dev")["run"]


def test_the_command_and_the_timeline_say_that_the_item_is_stopped(led):
    ref, theirs = led.new(assignee="dev"), led.new(assignee="ana")
    led.say(theirs, "@qa why?"), led.tick()
    assert f"mustered run start {ref}" in led.cli("run", "cancel", ref).stderr
    assert "run start" not in led.cli("run", "cancel", theirs).stderr
    led.cli("run", "start", ref)
    assert {f"ana: {ref} stopped the work", f"ana: {ref} lifted the stop"} < set(led.story(ref=ref))
