"""Pull requests, merges and releases, with plain git."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mustered.model.code import fixed_refs, named_refs
from mustered.model.errors import Conflict, Forbidden, Refused


def test_a_reviewer_reads_and_merges_exactly_what_was_reviewed(project):
    ws, main = project.ws, project.tip("main")
    ref, commit = project.built()
    with project.run("lead", ref) as lead:
        read = lead.get_pull_request()
        assert ("+print('hello')" in read["diff"], read["files"]) == (
            True,
            [
                {
                    "path": "app.py",
                    "added": 1,
                    "removed": 0,
                    "status": "added",
                    "kind": "text",
                    "old_path": None,
                    "is_generated": False,
                }
            ],
        )
        with pytest.raises(Refused, match="while pull request #1 is open"):
            ws.move(ref, "done", by="lead")
        project.push_by_hand(f"task/{ref}", "late.py", "unread\n")
        with pytest.raises(Conflict, match="not what you reviewed"):
            lead.merge_pull_request(commit=commit)
        merged = lead.merge_pull_request(commit=lead.get_pull_request()["commit"])
        assert (merged["state"], merged["merged_by"], len(lead.get_pull_request()["files"])) == ("merged", "lead", 2)
        ws.move(ref, "done", by="lead")
    assert (project.text("develop", "app.py"), project.tip("main")) == ("print('hello')", main)
    code = ws.json("pr", "list", ws.get(ref)["parent"])
    assert [branch["name"] for branch in code["branches"]] == [f"task/{ref}"]
    assert {c["subject"]: c["merged"] for c in code["commits"]} == {
        **dict.fromkeys(("Greet", "By hand", f"Merge task/{ref} (#1)"), True)
    }


def test_no_agent_merges_its_own_work_or_what_it_does_not_review(project):
    ws, develop = project.ws, project.tip("develop")
    ws.do("update_member", handle="dev", add_skills=["review"])
    ref, commit = project.built()
    ws.update(ref, assignee="lead")
    for agent, cause in (("dev", "own work"), ("qa", "only the reviewer")):
        with project.run(agent, ref) as run, pytest.raises(Forbidden, match=cause):
            run.merge_pull_request(commit=commit)
    with project.run("lead", project.task()) as elsewhere, pytest.raises(Refused, match="not on"):
        elsewhere.merge_pull_request(ref=ref, commit=commit)
    with pytest.raises(Refused, match="only during a run"):
        ws.do("merge_pull_request", by="lead", ref=ref, commit=commit)

    # The task changes hands, and its first author comes back as the reviewer.
    ws.move(ref, "in-progress"), ws.update(ref, assignee="lead")
    with project.run("lead", ref) as lead:
        lead.write_file(path="more.py", text="more\n"), lead.commit_changes(message="More")
        commit = lead.push_branch()["commit"]
    for reviewer in ("dev", "lead"):
        ws.update(ref, status="in-progress", assignee="ana"), ws.update(ref, status="review", assignee=reviewer)
        with project.run(reviewer, ref) as run, pytest.raises(Forbidden, match="own work"):
            run.merge_pull_request(commit=commit)
    assert project.tip("develop") == develop


def test_no_agent_merges_into_another_boards_production_or_a_branch_that_holds_the_board(project):
    ws = project.ws
    ref, commit = project.built()
    ws.do("create_board", key="OPS")
    ws.do("set_repository", board="OPS", url=str(project.origin.path), production="develop", development="ops")
    with project.run("lead", ref) as lead:
        with pytest.raises(Forbidden, match="production branch"):
            lead.merge_pull_request(commit=commit)
        ws.do("remove_repository", board="OPS")
        ws.git("push", "-qf", str(project.origin.path), "main:develop")
        with pytest.raises(Forbidden, match="holds a board"):
            lead.merge_pull_request(commit=commit)
    assert "app.py" not in project.origin.git("ls-tree", "develop")


def test_a_conflict_goes_back_to_the_author_who_resolves_it(project):
    ws = project.ws
    ref, commit = project.built("README", "Ours\n")
    project.push_by_hand("develop", "README", "Theirs\n")
    with project.run("lead", ref) as lead:
        assert lead.get_pull_request()["conflict"] == "both sides changed README"
        with pytest.raises(Conflict, match="goes back to its author"):
            lead.merge_pull_request(commit=commit)
    project.look(), project.look()
    item = ws.get(ref)
    assert (item["status"], item["assignee"], ws.queued()) == ("in-progress", "dev", [("dev", ref)])
    assert ["both sides changed README" in comment["body"] for comment in item["comments"]] == [True]
    ws.move(ref, "review", by="dev")
    with pytest.raises(Conflict, match="told before, so send it back"):
        ws.do("merge_pull_request", ref=ref, commit=commit)
    ws.move(ref, "in-progress")
    with project.run("dev", ref) as dev:
        with pytest.raises(Conflict, match="conflicts in README"):
            dev.update_branch()
        with pytest.raises(Refused, match="markers are left in README"):
            dev.commit_changes(message="Merge")
        dev.write_file(path="README", text="Both\n"), dev.commit_changes(message="Merge")
        commit = dev.push_branch()["commit"]
        ws.move(ref, "review", by="dev")
    with project.run("lead", ref) as lead:
        lead.merge_pull_request(commit=commit)
    assert project.text("develop", "README") == "Both"


def test_fixes_in_a_merged_commit_closes_a_task_once_and_never_an_issue(project):
    ws, ref = project.ws, project.task()
    issue = ws.get(ref)["parent"]
    project.push_by_hand("ana/spike", "a.py", "a\n", f"Spike\n\nFixes {ref}, {issue}")
    project.look()
    assert ws.get(ref)["status"] == "todo"
    project.person.git("push", "-q", "origin", "HEAD:develop")
    ws.drain(), project.look()
    assert [ws.get(each)["status"] for each in (ref, issue)] == ["done", "todo"]
    assert ws.queued() == [("pm", issue)]
    assert "definition-of-done" in ws.runs("queued")[0]["reasons"][-1]["text"]

    ws.move(ref, "todo")
    project.person.write("a.py", "amended\n"), project.person.git("commit", "-qa", "--amend", "--no-edit")
    project.person.git("push", "-qf", "origin", "HEAD:develop")
    project.look()
    assert ws.get(ref)["status"] == "todo"


@pytest.mark.parametrize(
    ("message", "refs"),
    [
        ("fixes web-15.", {"WEB-15"}),
        ("Login\n\nCloses: WEB-1, WEB-2 and API-3; see WEB-4", {"WEB-1", "WEB-2", "API-3"}),
        ("Prefixes WEB-15", set()),
        ("Fixes WEB-15x", set()),
        ('Revert "Fixes WEB-15"\n\nThis reverts a commit.', set()),
    ],
)
def test_which_messages_fix_what(message, refs):
    assert fixed_refs(message) == refs


@given(st.lists(st.sampled_from(["Fixes", " ", "WEB-1", "2", ", ", "\n", "and", "x"])).map("".join))
def test_a_message_fixes_only_what_it_names(message):
    assert fixed_refs(message) <= named_refs(message)


def test_a_pull_request_that_is_merged_or_deleted_by_hand_ends(project):
    (merged, _), (dropped, _) = project.built(), project.built("other.py")
    project.person.git("fetch", "-q")
    project.person.git("push", "-q", "origin", f"origin/task/{merged}:refs/heads/develop", f":task/{dropped}")
    project.look()
    assert [project.ws.do("get_pull_request", ref=ref)["state"] for ref in (merged, dropped)] == ["merged", "closed"]
    assert project.ws.json("pr", "list")["items"] == []


def test_a_release_waits_for_the_person_who_filed_the_issue(project):
    ws, main = project.ws, project.tip("main")
    ws.add("bo"), ws.add("cy")
    issue = ws.new("Greeting", by="bo")
    project.merged(parent=issue)
    unfinished = project.task(parent=issue)
    with project.run("pm", issue) as pm:
        with pytest.raises(Refused, match=f"open tasks: {unfinished}"):
            pm.open_release()
        ws.move(unfinished, "done")
        release = pm.open_release(notes="Checked on staging")
        approval, commit = release["approval"], release["commit"]
        assert (release["approver"], pm.open_release()["approval"]) == ("bo", approval)
        with pytest.raises(Forbidden, match="production branch"):
            pm.merge_pull_request(commit=commit)
        with pytest.raises((Refused, Forbidden)):
            ws.move(approval, "done", by="pm")
    ws.update(approval, assignee="lead")
    with project.run("lead", approval) as lead, pytest.raises(Forbidden, match="production branch"):
        lead.merge_pull_request(commit=commit)
    ws.update(approval, assignee="bo")
    with pytest.raises(Forbidden, match="bo, an admin"):
        ws.do("merge_pull_request", by="cy", ref=approval, commit=commit)
    project.push_by_hand("develop", "x.py", "x\n", f"Fixes {approval}")
    project.look(), ws.drain()
    assert (ws.get(issue)["waiting_on"], project.tip("main")) == ([approval], main)

    ws.cli("pr", "merge", approval, "--as", "bo", code=2)
    assert "not what you reviewed" in ws.cli("pr", "merge", approval, "--as", "bo", "--commit", commit, code=1).stderr
    assert "+x" in ws.cli("pr", "show", approval).stdout
    ws.cli("pr", "merge", approval, "--as", "bo", "--commit", ws.json("pr", "show", approval)["commit"])
    assert (project.text("main", "app.py"), ws.get(approval)["status"]) == ("print('hello')", "done")
    assert ws.queued() == [("pm", issue)]
    assert "merged into main by bo" in json.dumps(ws.work("pm")["briefing"])
    assert ws.move(issue, "done", by="pm")["state"] == "done"


def test_two_issues_share_a_release_and_closing_it_wakes_both_owners(project):
    ws = project.ws
    issues = [ws.get(project.merged(path=name))["parent"] for name in ("a.py", "b.py")]
    first, second = (ws.json("pr", "release", issue) for issue in issues)
    assert (second["number"], second["refs"]) == (first["number"], issues)
    ws.drain(), ws.cli("pr", "close", first["approval"])
    assert "nothing was released" in ws.get(second["approval"])["comments"][0]["body"]
    assert ws.queued() == [("pm", issue) for issue in issues]


def test_one_branch_for_both_has_no_release_step(project):
    ws = project.ws
    ws.do("set_repository", board="WEB", url=str(project.origin.path), development="main")
    issue = ws.get(project.merged())["parent"]
    assert project.text("main", "app.py") == "print('hello')"
    with project.run("pm", issue) as pm:
        assert "open_release" not in pm.list_run_tools()["tools"]
        with pytest.raises(Refused, match="no release step"):
            pm.open_release()


def test_a_task_closes_when_someone_other_than_its_reviewer_merges_it(project):
    ws, (ref, commit), (deleted, _) = project.ws, project.built(), project.built("other.py")
    ws.do("delete_item", ref=deleted), ws.drain()
    ws.do("merge_pull_request", ref=ref, commit=commit), project.look()
    assert [comment["body"] for comment in ws.get(ref)["comments"]] == [
        "Pull request #1 was merged into develop by ana, unchecked."
    ]
    assert (ws.get(ref)["status"], ws.do("list_pull_requests")["items"]) == ("done", [])


def test_conflicts_do_not_wake_an_author_for_ever(project, monkeypatch):
    ws, ref = project.ws, project.task()
    monkeypatch.setattr("mustered.code.pulls.repository_events._MOST_ROUNDS", 1)
    for fate in ("goes back", "send it back"):
        project.push_by_hand(f"task/{ref}", "README", fate), project.push_by_hand("develop", "README", f"Not {fate}")
        with pytest.raises(Conflict, match=fate):
            ws.do("merge_pull_request", ref=ref, commit=ws.do("open_pull_request", ref=ref)["commit"])


def test_pushed_work_is_not_left_behind_and_never_makes_a_code_branch_hold_a_board(project):
    ws, ref = project.ws, project.task()
    project.push_by_hand(f"task/{ref}", "mustered.yml", "format: 1\n")
    project.look(), ws.move(ref, "review", by="dev")
    with pytest.raises(Refused, match="unmerged and has no pull request"):
        ws.move(ref, "done", by="lead")
    with pytest.raises(Forbidden, match=r"mustered\.yml"):
        ws.do("merge_pull_request", ref=ref, commit=ws.do("open_pull_request", ref=ref)["commit"])


def test_a_release_that_conflicts_wakes_the_owner_though_the_issue_waits(project):
    ws = project.ws
    project.push_by_hand("develop", "README", "New\n")
    release = ws.do("open_release", ref=ws.new())
    project.push_by_hand("main", "README", "A hot fix\n"), ws.drain()
    with pytest.raises(Conflict, match="owner"):
        ws.do("merge_pull_request", ref=release["approval"], commit=release["commit"])
    project.look()
    assert ws.queued() == [("pm", release["approval"])]
    assert "Merge main into develop" in ws.work("pm")["briefing"]
    assert ws.do("close_pull_request", by="pm")["state"] == "closed"
    with project.run("dev", project.task()) as dev, pytest.raises(Conflict, match="origin/main left conflicts"):
        dev.update_branch(production=True)


def test_a_small_fix_that_its_reviewer_closed_can_be_released(project):
    ws, ref = project.ws, project.ws.new("A typo", skill="backend")
    project.push_by_hand("develop", "README", "Fixed\n", f"Mend {ref}")
    project.look(), ws.move(ref, "done"), ws.drain()
    assert ws.do("get_code", ref=ref)["unreleased"]
    release = ws.do("open_release", ref=ref)
    ws.do("merge_pull_request", ref=release["approval"], commit=release["commit"])
    assert (project.text("main", "README"), ws.refs(), ws.queued()) == ("Fixed", [], [])
    assert not ws.do("get_code", ref=ref)["unreleased"]
