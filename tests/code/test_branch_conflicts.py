"""When two live branches would conflict, both runs are told early, as advice."""

import asyncio
import random
import subprocess
from itertools import permutations

import pygit2
import pytest

from mustered import features
from mustered.model.errors import Conflict
from mustered.runs.briefing import briefing
from mustered.runs.tools.toolbox import Toolbox
from mustered.store.session import DAEMON, Caller, Session
from tests.support.hosted import Hosted
from tests.support.pages import signed_in, words

LINES = "".join(f"line {n}\n" for n in range(12))


@pytest.fixture
def project(project):
    project.push_by_hand("develop", "app.py", LINES)
    return project


def commit(run, line, path="app.py"):
    run.write_file(path=path, text=LINES.replace(f"line {line}\n", f"{run.run.ref}\n"))
    return run.commit_changes(message="Change")["message"]


def advice_with_a_tool(playing):
    workspace, run = playing.ws.workspace, playing.run
    caller = Caller(run.agent, member_id=run.agent_id, run_id=run.id)

    async def perform(action, caller, arguments):
        return action.perform(workspace, caller, arguments)

    call = Toolbox(features.catalog(), perform, workspace, caller).call("read_file", {"path": "app.py"})
    return asyncio.run(call).structured_content.get("advice")


def briefed(playing):
    with Session.open(playing.ws.workspace, DAEMON) as session:
        return briefing(session, session.view.agent(playing.run.agent), session.view.item(playing.run.ref), playing.run)


def conflicts(ws, ref):
    return {each["other"]: each["files"] for each in ws.do("get_code", ref=ref)["conflicts"]}


def test_both_runs_are_told_once_before_either_has_pushed_and_again_of_a_further_file(project):
    ws, first, second = project.ws, project.task(), project.task()
    with project.run("dev", first) as one, project.run("dev", second, beside=True) as two:
        assert "conflict" not in commit(one, 1) + commit(two, 9)
        assert f"would conflict with that of {first} in `app.py`" in commit(two, 1)
        assert f"that of {second} in `app.py`" in advice_with_a_tool(one)
        assert (advice_with_a_tool(one), two.push_branch()["message"]) == (None, "Pushed.")
        assert "conflict" not in commit(one, 2, "new.py")
        assert "`app.py`, `new.py`" in commit(two, 2, "new.py")
        assert "`app.py`, `new.py`" in one.push_branch()["message"]
        assert f"{first} would conflict with {second} in app.py, new.py" in ws.cli("pr", "list", first).stderr
        two.delete_file(path="new.py"), commit(two, 9)
        assert conflicts(ws, first) == conflicts(ws, second) == {}


def test_advice_wakes_nobody_skips_the_reviewer_and_waits_for_the_authors_next_briefing(project):
    ws = project.ws
    first, _ = project.built(text=LINES.replace("line 1\n", "one\n"))
    with project.run("dev", second := project.task()) as two:
        head = ws.head
        commit(two, 1), ws.chore("code.repository_watch")
        assert (ws.head, ws.queued(), conflicts(ws, first)) == (head, [], {second: ["app.py"]})
    with project.run("lead", first) as lead:
        assert ("Conflicts ahead" in briefed(lead), advice_with_a_tool(lead)) == (False, None)
        ws.move(first, "in-progress", by="lead")
    assert f"that of {second}" in ws.do("get_briefing", handle="dev", ref=first)["briefing"]
    with project.run("dev", first) as one:
        assert [f"that of {second}" in briefed(one) for _ in range(2)] == [True, False]


def test_once_the_other_has_landed_the_conflict_is_with_the_development_branch_and_no_later_task(project):
    ws = project.ws
    project.look()
    with project.run("dev", slow := project.task()) as run:
        commit(run, 1)
    project.merged(text=LINES.replace("line 1\n", "one\n")), ws.chore("code.repository_watch")
    with project.run("dev", project.task()) as later:
        later.edit_file(path="app.py", old="line 9", new="nine")
        assert "conflict" not in later.commit_changes(message="Change")["message"]
    assert conflicts(ws, slow) == {"develop": ["app.py"]}
    with project.run("dev", slow) as run:
        assert "conflicts with develop in `app.py`" in advice_with_a_tool(run)
        with pytest.raises(Conflict):
            run.update_branch()
        assert "conflict" not in commit(run, 1)
    assert conflicts(ws, slow) == {}


def test_a_branch_that_a_person_pushes_counts(project):
    ws, first, second = project.ws, project.task(), project.task()
    for ref in (first, second):
        project.push_by_hand(f"task/{ref}", "app.py", ref)
    project.look()
    with Hosted(ws) as server, signed_in(server) as browser:
        assert f"would conflict with {second} in app.py" in words(browser.get(f"/items/{first}").text)
    ws.move(second, "done")
    assert conflicts(ws, first) == {}


def test_the_branches_that_are_found_to_conflict_are_those_that_the_whole_merge_refuses(project):
    ws, chance, tip = project.ws, random.Random(4), project.tip("develop")

    def put(path, text):
        return f"M 100644 inline {path}\ndata {len(text)}\n{text}\n"

    def change(ref):
        edited = LINES.replace(f"line {chance.choice([1, 9])}\n", f"{ref}\n")
        kinds = [put("app.py", edited), "D app.py\n", f"R app.py {chance.choice('ab')}.py\n", put("docs", ref)]
        return chance.choice([*kinds, put("app.py", edited), put("docs/x", ref), put(ref, ref), put("same", "same")])

    issue = ws.new()
    refs = [project.task(parent=issue) for _ in range(16)]
    header = "commit refs/heads/task/{}\ncommitter A <a@example.com> 4000000000 +0000\ndata 1\nx\nfrom {}\n"
    stream = "".join(header.format(ref, tip) + change(ref) for ref in refs)
    subprocess.run(["git", "fast-import", "--quiet"], cwd=project.origin.path, input=stream.encode(), check=True)
    project.look()
    found = {(each["ref"], each["other"]) for each in ws.do("get_code", ref=issue)["conflicts"]}
    repo = pygit2.Repository(project.origin.path)
    tips = {ref: project.tip(f"task/{ref}") for ref in refs}
    refused = {pair for pair in permutations(refs, 2) if repo.merge_commits(*map(tips.get, pair)).conflicts}
    assert found == refused and 20 < len(found) < 200
