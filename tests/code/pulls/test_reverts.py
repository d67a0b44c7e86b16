"""Taking a landed task back through the merge queue, and doing it again."""

from dataclasses import replace
from unittest import mock

import pytest

from mustered.code.mirrors.mirror import Mirror
from mustered.code.proofs import records
from mustered.code.pulls import repository_events
from mustered.files import paths
from mustered.files.proofs import write_proof
from mustered.model.errors import Conflict, Forbidden, Refused
from mustered.store.session import DAEMON, Session
from tests.support.checks import set_commands


def files(project, branch="develop"):
    return set(project.origin.git("ls-tree", "--name-only", branch).split()) - {"README", "README.md"}


def standing(ws, ref):
    item = ws.get(ref)
    return item["status"], item["assignee"]


def said(ws, ref):
    return "\n".join(comment["body"] for comment in ws.get(ref)["comments"])


def land_more(project, ref, path):
    with project.run("dev", ref) as dev:
        dev.write_file(path=path, text=f"{path}\n"), dev.commit_changes(message="More"), dev.push_branch()
        commit = dev.open_pull_request()["commit"]
        project.ws.move(ref, "review", by="dev")
    with project.run("lead", ref) as lead:
        lead.merge_pull_request(commit=commit)
    project.look()


def test_a_task_and_its_issue_reopen_and_doing_it_again_brings_the_whole_change_back(project):
    ws = project.ws
    ref = project.merged(message="Fixes {ref}")
    other, issue = project.merged(path="other.py"), ws.get(ref)["parent"]
    ws.move(issue, "done"), project.look(), ws.drain()
    ws.cli("revert", ref, "-m", f"It crashes, though it says: Fixes {ref}")
    project.look()
    assert (files(project), standing(ws, ref), ws.get(issue)["status"]) == (
        {"other.py"},
        ("todo", "dev"),
        "in-progress",
    )
    assert ("dev", ref) in ws.queued() and "It crashes" in said(ws, ref) and ws.get(other)["status"] == "done"
    assert ws.do("verify", ref=ref)["holds"] and not ws.do("get_code", ref=ref)["can_revert"]
    assert f"{ref} was reverted already, by pull request #3" in ws.cli("revert", ref, code=1).stderr
    ws.move(ref, "review")
    with pytest.raises(Refused, match="has no pull request"):
        ws.move(ref, "done", by="lead")
    ws.move(ref, "todo")
    land_more(project, ref, "mended.py")
    assert (files(project), ws.get(ref)["status"]) == ({"app.py", "mended.py", "other.py"}, "done")
    assert ws.do("revert_item", ref=ref)["takes_back"] == [4]
    assert files(project) == {"other.py"}


def test_every_landing_of_a_task_is_taken_back_at_once_also_one_that_was_merged_by_hand(project):
    ws, person = project.ws, project.person
    ref, _ = project.built()
    person.git("pull", "-q", "origin", f"task/{ref}"), person.git("push", "-q", "origin", "HEAD:develop")
    project.look(), ws.move(ref, "todo")
    land_more(project, ref, "second.py")
    ws.move(ref, "todo"), land_more(project, ref, "app.py")
    assert (ws.do("revert_item", ref=ref)["takes_back"], files(project)) == ([3, 2, 1], set())
    assert files(project, f"task/{ref}") == {"app.py", "second.py"}
    assert [bool(record["reverted_by"]) for record in ws.do("get_proofs", ref=ref)["records"]] == [True, True, False]


def test_what_cannot_be_taken_back_is_refused_with_its_cause_and_changes_nothing(project):
    ws = project.ws
    ref, later = project.merged(text="one\n"), project.merged(text="two\n")
    project.push_by_hand("develop", "app.py", "three\n")
    branches = project.origin.git("for-each-ref")
    with pytest.raises(
        Conflict, match=f"commit {project.tip('develop')[:10]}, {later} changed the same lines of app.py"
    ):
        ws.do("revert_item", ref=ref)
    with pytest.raises(Refused, match=f"landed with its tasks: {ref}"):
        ws.do("revert_item", ref=ws.get(ref)["parent"])
    with pytest.raises(Forbidden):
        ws.do("revert_item", by="lead", ref=later)
    assert (project.origin.git("for-each-ref"), ws.get(ref)["status"]) == (branches, "done")
    project.push_by_hand("develop", "app.py", "one\n")
    with pytest.raises(Refused, match="no longer has the change"):
        ws.do("revert_item", ref=later)


def test_a_proof_that_was_typed_by_hand_takes_nothing_back(project):
    ws, ref, other = project.ws, project.merged(), project.task()
    with Session.open(ws.workspace, DAEMON) as session:
        (real,) = records.of_items(session.view, [session.view.item(ref).id])
        typed = replace(real, item_id=session.view.item(other).id, ref=other)
    ws.write(paths.proof(typed.item_id, typed.after), write_proof(typed).decode()), ws.commit()
    assert ws.do("get_proofs", ref=other)["records"]
    with pytest.raises(Refused, match="knows of no pull request"):
        ws.do("revert_item", ref=other)


def test_a_revert_that_fails_the_checks_leaves_the_task_done_and_can_be_tried_again(project):
    ws, ref = project.ws, project.merged()
    set_commands(project, "ls app.py", unsandboxed=True), ws.drain()
    assert "ls app.py failed. Nothing was taken back" in ws.cli("revert", ref, code=1).stderr
    assert (files(project), ws.get(ref)["status"], ws.queued()) == ({"app.py"}, "done", [])
    assert "No such file" in said(ws, ref)
    set_commands(project, "true")
    assert ws.json("revert", ref, "--no-wait")["number"] == 2
    assert ws.get(ref)["status"] == "done"
    ws.chore("code.merge_queue.jobs")
    assert (files(project), standing(ws, ref)) == (set(), ("todo", "dev"))


@pytest.mark.parametrize("step", ["the landing", "the task's branch", "the news"])
def test_after_a_crash_the_task_reopens_once_with_its_change_on_its_branch(project, step):
    ws, ref, push = project.ws, project.merged(), Mirror.push

    def push_and_die(mirror, commit, branch):
        is_pushed = push(mirror, commit, branch)
        if branch == {"the landing": "develop", "the task's branch": f"task/{ref}"}.get(step):
            raise SystemExit
        return is_pushed

    dying = mock.patch.object(repository_events, "_wake", side_effect=SystemExit)
    with mock.patch.object(Mirror, "push", push_and_die), dying, pytest.raises(SystemExit):
        ws.do("revert_item", ref=ref)
    project.look(), ws.chore("code.merge_queue.jobs"), project.look()
    assert (files(project), standing(ws, ref), said(ws, ref).count("took this back")) == (set(), ("todo", "dev"), 1)
    assert project.origin.git("log", "--format=%s", f"develop..task/{ref}") == f"Bring back the change of {ref}"


def test_a_released_task_stays_in_production_and_the_next_release_says_what_it_takes_away(project):
    ws, live = project.ws, project.merged()
    release = ws.do("open_release", ref=ws.get(live)["parent"])
    ws.do("merge_pull_request", ref=release["approval"], commit=release["commit"])
    fresh = project.merged(path="fresh.py")
    release = ws.do("open_release", ref=ws.get(fresh)["parent"])
    assert "main keeps it until the next release" in ws.cli("revert", live).stderr
    assert (ws.do("revert_item", ref=fresh)["released_to"], files(project, "main")) == (None, {"app.py"})
    listed = ws.get(release["approval"])["description"]
    assert (
        f"{live} `Greet` **Not passed:** it is reverted, so production loses its change; it landed unchecked" in listed
    )
    assert f"{fresh} `Greet` **Not passed:** it is reverted, so its change does not ship" in listed


@pytest.mark.parametrize("method", ["squash", "rebase"])
def test_on_github_a_person_merges_the_revert_there_and_the_task_can_be_done_again(on_github, shop, method):
    project, ws, shop.merge_methods, shop.deletes_heads = on_github, on_github.ws, (method,), True
    ref, _ = project.built(message="Fixes {ref}")
    shop.commit(f"task/{ref}", {"second.py": "x"}), shop.commit("develop", {"other.py": "x"})
    shop.merge(1, by="ana"), project.look(), ws.move(ref, "done")
    revert = ws.do("revert_item", ref=ref, reason="It is slow")
    assert (ws.json("revert", ref)["url"], ws.get(ref)["status"]) == (revert["url"], "done")
    shop.merge(revert["number"], by="ana"), project.look()
    assert (files(project), standing(ws, ref)) == ({"other.py"}, ("todo", "dev"))
    land_more(project, ref, "mended.py")
    assert (files(project), ws.get(ref)["status"]) == ({"app.py", "second.py", "mended.py", "other.py"}, "done")
