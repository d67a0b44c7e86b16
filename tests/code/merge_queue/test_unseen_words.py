"""No agent merges over what a person wrote."""

import pytest

from mustered.model.errors import UnseenWords
from mustered.model.runtimes import Runtime
from tests.support.merge_queue import Queue


def test_do_not_merge_this(project):
    ws, (ref, commit) = project.ws, project.built()
    before = project.tip("develop")
    with project.run("lead", ref, Runtime.COMMAND) as lead:
        ws.say(ref, "do NOT merge this")
        with pytest.raises(UnseenWords, match="do NOT merge this"):
            lead.merge_pull_request(commit=commit)
        ws.say(ws.get(ref)["parent"], "Nor close it")
        with pytest.raises(UnseenWords, match="Nor close it") as refusal:
            lead.close_pull_request()
        assert "NOT" not in refusal.value.message
        ws.say(ref, "Now you may")
        with pytest.raises(UnseenWords, match="Now you may"):
            lead.finish_review(summary="Fine.", approve=True, commit=commit)
        assert project.tip("develop") == before
        lead.finish_review(summary="Fine.", approve=True, commit=commit)
    project.look()
    assert (ws.get(ref)["status"], project.text("develop", "app.py")) == ("done", "print('hello')")


def test_a_comment_on_the_issue_lapses_an_agents_queued_approval(project, tmp_path):
    queue = Queue(project, tmp_path)
    ref = queue.approved("one", by="lead")
    project.ws.say(project.ws.get(ref)["parent"], "Hold all of this")
    queue.work()
    assert queue.files() == set()
    assert "Hold all of this" in queue.said(ref)[-1]


def test_a_task_stays_open_where_a_person_wrote_while_its_merge_was_pushed(project):
    ws, (ref, commit) = project.ws, project.built()
    folder = ws.file(ref).with_suffix("")
    git = f"env -u GIT_DIR -u GIT_QUARANTINE_PATH -u GIT_OBJECT_DIRECTORY git -C {ws.path}"
    script = f"#!/bin/sh\nmkdir -p {folder}; echo Wait > {folder}/note.md; {git} add -A; {git} commit -qm Wait\n"
    with project.run("lead", ref, Runtime.COMMAND) as lead:
        project.origin.write("hooks/post-receive", script).chmod(0o755)
        assert lead.merge_pull_request(commit=commit)["state"] == "merged"
    project.look()
    assert ws.get(ref)["status"] == "review" and ("lead", ref) in ws.queued()
