"""What Mustered finds out in a repository reaches its agent without a quiet period."""

import pytest

from mustered.code.pulls import repository_events
from mustered.model.errors import Conflict
from mustered.store.session import DAEMON, Session
from mustered.store.state import code_news, runs


def waiting(ws, ref):
    ws.tick()
    [run] = ws.runs("queued", ref=ref)
    return run


def land_by_hand(project, ref):
    project.push_by_hand("develop", "done.txt", "Done\n", f"Fixes {ref}")
    project.look()


def found_to_conflict(project):
    ref, commit = project.built()
    project.push_by_hand("develop", "app.py", "print('other')\n")
    with project.run("lead", ref) as lead, pytest.raises(Conflict):
        lead.merge_pull_request(commit=commit)
    return ref


def test_a_task_that_is_sent_back_starts_at_once(project):
    ws, ref = project.ws, found_to_conflict(project)
    ws.do("update_settings", quiet_period=120)
    project.look()
    run = waiting(ws, ref)
    assert (run["agent"], run["not_before"]) == ("dev", run["queued"])


def test_news_that_two_chores_tell_at_once_wakes_its_agent_once(project):
    ws, ref = project.ws, found_to_conflict(project)
    with Session.open(ws.workspace, DAEMON) as slower:
        [news] = code_news.ready(slower.state)
        project.look()
        with project.run("dev", ref):
            repository_events._tell(slower, news)
            assert ws.runs("queued", ref=ref) == []


def test_a_landing_frees_the_next_task_at_once_and_the_breaker_counts_on(project):
    ws, (ref, _) = project.ws, project.built()
    after = project.task(by="pm", blocked_by=[ref])
    ws.drain(), ws.do("update_settings", quiet_period=120)
    land_by_hand(project, ref)
    run = waiting(ws, after)
    assert run["not_before"] == run["queued"]
    [built] = ws.runs("completed", ref=ref)
    with Session.open(ws.workspace, DAEMON) as session:
        assert runs.get(session.state, run["id"]).chain == runs.get(session.state, built["id"]).chain


def test_a_landing_does_not_cut_short_the_quiet_period_after_a_persons_comment(project):
    ws, (ref, _) = project.ws, project.built()
    after = project.task(blocked_by=[ref])
    ws.drain(), ws.do("update_settings", quiet_period=3600)
    ws.say(after, "@dev Wait, there is more to come")
    resting = waiting(ws, after)
    land_by_hand(project, ref)
    assert ws.get(ref)["status"] == "done"
    assert waiting(ws, after)["not_before"] == resting["not_before"] > resting["queued"]
