"""Approved pull requests are checked together, and exactly the checked tree lands."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from mustered.model.errors import Forbidden, Refused, Unreachable
from tests.support.backups import backup, restore
from tests.support.checks import set_commands
from tests.support.clone import eventually
from tests.support.merge_queue import RULE, passes
from tests.support.notices import standing


def urgent_items(ws):
    return [item["ref"] for item in ws.do("search", query="priority:urgent")["items"]]


def with_a_file_named(queue, name):
    """A task in review, whose commit no checkout could have made."""
    ref, origin = queue.opened("odd"), queue.project.origin
    commit = f"commit refs/heads/task/{ref}\ncommitter A <a@example.com> 1 +0000\ndata 0\nfrom task/{ref}^0\n"
    stream = f"{commit}M 644 inline {name}\ndata 0\n"
    subprocess.run(["git", "fast-import", "--quiet"], cwd=origin.path, input=stream.encode(), check=True)
    return ref


@contextmanager
def while_checking(queue):
    """The block runs after the batch was built, and before its checks end."""
    queue.gate.touch()
    before = len(queue.checked)
    with ThreadPoolExecutor() as pool:
        working = pool.submit(queue.work)
        try:
            eventually(lambda: len(queue.checked) > before)
            yield
        finally:
            queue.gate.unlink()
        working.result()


def test_a_batch_lands_with_one_check_and_one_push_and_its_tasks_close(queue):
    refs = [queue.approved(name) for name in "abc"]
    assert queue.statuses(*refs) == ["review"] * 3
    queue.work()
    assert (queue.files(), queue.statuses(*refs)) == (set("abc"), ["done"] * 3)
    assert queue.checked == [queue.tree(tip) for tip in queue.tips()] == [queue.tree("develop")]
    assert queue.said(refs[0]) == ["Pull request #1 was merged into develop by ana, and its checks passed."]
    assert [check["outcome"] for check in queue.pull(refs[0])["checks"]] == ["passed"]
    assert {agent for agent, _ in queue.ws.queued()} == {"pm"}
    assert [queue.ws.cli("verify", ref).exit_code for ref in refs] == [0] * 3


def test_a_failing_batch_is_split_and_the_rest_land_also_where_two_fail_only_together(queue):
    refs = {name: queue.approved(name) for name in ("left", "bad", "a", "right", "b")}
    queue.work()
    assert queue.files() == {"left", "a", "b"}
    assert all(passes(queue.files(tip)) and queue.tree(tip) in queue.checked for tip in queue.tips())
    assert queue.statuses(*refs.values()) == ["done", "in-progress", "done", "in-progress", "done"]
    (told,) = queue.said(refs["bad"])
    assert "Checks failed on pull request #2" in told and "\nbad\n" in told
    assert "merge develop into it" in queue.said(refs["right"])[0]
    assert sorted(ref for agent, ref in queue.ws.queued() if agent == "dev") == sorted([refs["bad"], refs["right"]])


def test_of_two_that_conflict_the_urgent_one_lands_and_the_other_goes_back(queue):
    late, urgent = queue.approved("same", "One"), queue.approved("same", "Two", priority="urgent")
    assert [pull["refs"] for pull in queue.ws.json("pr", "queue")["items"][0]["queued"]] == [[urgent], [late]]
    queue.work()
    assert (queue.project.text("develop", "same"), queue.statuses(late, urgent)) == ("Two", ["in-progress", "done"])
    assert "both sides changed same" in queue.said(late)[0]


def test_a_pull_request_that_has_passed_on_this_tip_lands_without_another_check(queue):
    ref = queue.opened("a")
    queue.work(), queue.approve(ref), queue.work()
    assert (queue.files(), len(queue.checked)) == ({"a"}, 1)


def test_someone_elses_push_during_the_checks_has_them_run_again_on_it(queue):
    left, other = queue.approved("left"), queue.approved("a")
    with while_checking(queue):
        queue.project.push_by_hand("develop", "right", "")
    assert (queue.files(), queue.statuses(left, other)) == ({"right", "a"}, ["in-progress", "done"])
    assert queue.tree("develop") in queue.checked


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda queue, ref: queue.ws.say(ref, "Do NOT merge this"), "a person has commented"),
        (lambda queue, ref: queue.ws.move(ref, "in-progress"), "was moved"),
        (lambda queue, ref: queue.ws.update(ref, assignee="ana"), "no longer lead's"),
        (lambda queue, ref: queue.project.push_by_hand(f"task/{ref}", "late", ""), "not reviewed"),
        (lambda queue, ref: queue.ws.cli("pr", "unqueue", ref), "ana took it out"),
    ],
    ids=["comment", "move", "assignment", "commit", "taken out"],
)
def test_what_a_person_does_during_the_checks_takes_back_an_agents_approval(queue, change, why):
    ref, other = queue.approved("a", by="lead"), queue.approved("b")
    with while_checking(queue):
        change(queue, ref)
    assert queue.files() == {"b"}
    assert queue.statuses(ref, other)[1] == "done" != queue.statuses(ref)[0]
    assert why in " ".join([*queue.said(ref), str(queue.pull(ref)["queue"])])


def test_what_a_person_took_out_stays_out_until_they_say_otherwise(queue):
    ws, ref = queue.ws, queue.approved("a", by="lead")
    ws.cli("pr", "unqueue", ref)
    assert "ana took pull request #1 out" in ws.why(ref)
    with pytest.raises(Forbidden, match="ana took"):
        queue.approve(ref, "lead")
    assert "not in the merge queue" in ws.cli("pr", "unqueue", ref, code=1).stderr
    ws.say(ref, "Go ahead"), ws.drain(), queue.approve(ref, "lead"), queue.work()
    assert queue.statuses(ref) == ["done"]


@pytest.mark.parametrize("by", ["lead", None], ids=["the reviewer", "the person"])
def test_an_approval_after_a_comment_counts_also_while_the_earlier_one_is_checked(queue, by):
    ref = queue.approved("a", by="lead")
    with while_checking(queue):
        queue.ws.say(ref, "Looks good"), queue.approve(ref, by)
    assert (queue.statuses(ref), queue.pull(ref)["merged_by"], len(queue.checked)) == (["done"], by or "ana", 1)


def test_what_a_person_took_out_does_not_come_back_as_a_new_pull_request(queue):
    ws, ref = queue.ws, queue.approved("a", by="lead")
    ws.cli("pr", "unqueue", ref), ws.do("close_pull_request", by="lead", ref=ref), queue.work()
    ws.do("open_pull_request", ref=ref)
    with pytest.raises(Forbidden, match="ana took pull request #1"):
        queue.approve(ref, "lead")


def test_an_approval_does_not_outlast_the_detaching_of_its_repository(queue):
    ws, ref = queue.ws, queue.approved("a")
    ws.do("remove_repository", board="WEB")
    ws.do("set_repository", board="WEB", url=str(queue.project.origin.path), development="develop")
    ws.do("open_pull_request", ref=ref), queue.work()
    assert queue.files() == set()


def test_no_agent_takes_back_or_takes_over_a_persons_approval(queue):
    ws, ref = queue.ws, queue.approved("a")
    for action in ("unqueue_pull_request", "close_pull_request"):
        with pytest.raises(Forbidden, match="ana has approved"):
            ws.do(action, by="lead", ref=ref)
    queue.approve(ref, "lead"), ws.do("pause"), queue.work()
    assert (queue.statuses(ref), queue.pull(ref)["merged_by"]) == (["done"], "ana")


def test_an_approval_that_is_held_lapses_at_once_so_that_the_next_commit_is_checked(queue):
    ws, ref = queue.ws, queue.approved("a", by="lead")
    ws.do("pause"), queue.project.push_by_hand(f"task/{ref}", "bad", ""), queue.project.look(), queue.work()
    assert ([check["outcome"] for check in queue.pull(ref)["checks"]], queue.pull(ref)["queue"]) == (["failed"], None)


def test_a_pull_request_that_cannot_be_checked_out_holds_up_no_other(queue):
    first, odd, last = queue.approved("a"), with_a_file_named(queue, "n" * 300), queue.opened("b")
    queue.approve(odd), queue.approve(last), queue.work()
    assert queue.statuses(first, odd, last) == ["done", "review", "done"]
    assert "cannot be checked out" in queue.ws.why(odd)
    assert ["#2 cannot land" in alert for alert in standing(queue.ws)] == [True]
    queue.ws.cli("pr", "unqueue", odd)
    assert standing(queue.ws) == []


def test_a_name_that_git_refuses_goes_back_to_its_author(queue):
    odd, other = with_a_file_named(queue, ".GIT"), queue.opened("a")
    queue.approve(odd), queue.approve(other), queue.work()
    assert (queue.statuses(odd, other), ".GIT" in queue.said(odd)[0]) == (["in-progress", "done"], True)


def test_a_branch_lands_before_one_of_its_batch_that_is_built_on_it(queue):
    project, lower, upper = queue.project, queue.opened("a"), queue.project.task()
    project.person.git("push", "-q", "origin", f"HEAD:refs/heads/task/{upper}")
    project.push_by_hand(f"task/{upper}", "b", ""), queue.ws.do("open_pull_request", ref=upper)
    queue.approve(upper), queue.approve(lower), queue.work()
    assert [queue.ws.do("verify", ref=ref)["holds"] for ref in (lower, upper)] == [True, True]
    queue.ws.do("revert_item", ref=upper)
    assert queue.files() == {"a"}


def test_a_base_that_once_passed_and_fails_now_blames_nobody(queue, tmp_path):
    queue.check(f"test ! -e {tmp_path}/down")
    queue.approved("a"), queue.work(), (tmp_path / "down").touch(), queue.ws.wait(minutes=2)
    refs = queue.approved("b"), queue.opened("c")
    queue.work()
    assert ([queue.said(ref) for ref in refs], len(urgent_items(queue.ws))) == ([[], []], 1)


def test_two_boards_on_one_red_branch_file_one_urgent_item(queue):
    ws, project, own = queue.ws, queue.project, queue.approved("a")
    ws.do("create_board", key="API", name="Api")
    ws.do("set_repository", board="API", url=str(project.origin.path), development="develop")
    ws.do("set_checks", board="API", checks=ws.do("set_checks", board="WEB")["checks"], unsandboxed=True)
    other = queue.approved("b", parent=ws.new(board="API"))
    project.push_by_hand("develop", "bad", ""), project.look(), queue.work()
    (urgent,) = urgent_items(ws)
    project.person.git("rm", "-q", "bad"), project.push_by_hand("develop", "mended", ""), project.look(), queue.work()
    assert queue.statuses(own, other, urgent) == ["done"] * 3


def test_pausing_the_agents_holds_their_merges_and_not_a_persons(queue):
    ws, theirs, own = queue.ws, queue.approved("a", by="lead"), queue.approved("b")
    ws.do("pause"), queue.work()
    assert (queue.statuses(theirs, own), "agents are paused" in ws.why(theirs)) == (["review", "done"], True)
    ws.do("resume"), queue.work()
    assert queue.files() == {"a", "b"}


def test_an_agent_does_not_close_a_queued_task_and_is_not_nudged_about_it(queue):
    ws, ref = queue.ws, queue.opened("a")
    ws.do("connect_agent", handle="lead", runtime="mcp"), ws.drain()
    queue.approve(ref, "lead"), ws.do("connect_agent", handle="lead", runtime="mcp")
    with pytest.raises(Refused, match="closes by itself"):
        ws.move(ref, "done", by="lead")
    for _ in range(2):
        ws.wait(minutes=31), ws.tick()
    assert ("lead", ref) not in ws.queued()
    assert "in the merge queue" in ws.why(ref)
    ws.do("unqueue_pull_request", by="lead", ref=ref), ws.wait(minutes=31)
    assert ("lead", ref) in ws.queued()


def test_a_red_base_blames_nobody_files_one_urgent_item_and_lets_its_mending_land(queue):
    ws, project = queue.ws, queue.project
    first, second, unreviewed = queue.approved("a"), queue.approved("b"), queue.opened("c")
    project.push_by_hand("develop", "bad", ""), project.look(), queue.work()
    checked = len(queue.checked)
    queue.work()
    assert len(queue.checked) == checked
    ws.wait(minutes=16), queue.work()
    (urgent,) = urgent_items(ws)
    assert "bad" in ws.get(urgent)["description"]
    assert [queue.said(ref) for ref in (first, second, unreviewed)] == [[], [], []]
    assert "develop itself fails" in ws.why(first)
    assert "develop itself fails" in queue.pull(unreviewed)["checks_note"]
    assert [urgent in alert for alert in standing(ws)] == [True]

    futile = queue.approved("d", parent=urgent)
    queue.work()
    assert queue.statuses(futile) == ["in-progress"]
    project.person.git("switch", "-q", f"task/{futile}"), project.person.git("rm", "-q", "bad")
    project.push_by_hand(f"task/{futile}", "d", "Mended"), queue.approve(futile), queue.work()
    assert (queue.files(), queue.statuses(first, second), standing(ws)) == (set("abd"), ["done"] * 2, [])
    assert [check["outcome"] for check in queue.pull(unreviewed)["checks"]] == ["passed"]


def test_a_base_that_was_red_for_an_outside_cause_is_tried_again_and_its_item_closes(queue, tmp_path):
    queue.check(f"test -e {tmp_path}/up")
    ref = queue.approved("a")
    queue.work()
    (urgent,) = urgent_items(queue.ws)
    (tmp_path / "up").touch(), queue.ws.wait(minutes=16), queue.work()
    assert queue.statuses(ref, urgent) == ["done", "done"]


def test_a_flaky_check_lands_and_is_reported(queue, tmp_path):
    queue.check(f"test -e {tmp_path}/tried || ! touch {tmp_path}/tried")
    ref = queue.opened("a")
    said = queue.ws.cli("pr", "merge", ref, "--commit", queue.project.tip(f"task/{ref}"))
    assert ("is flaky" in said.stderr, "flaky" in queue.said(ref)[0], queue.files()) == (True, True, {"a"})


def test_a_check_that_hangs_is_stopped_and_the_rest_land(queue):
    hangs, other = queue.approved("hangs"), queue.approved("a")
    set_commands(queue.project, "test ! -e hangs || sleep 600", check_minutes=0.05)
    queue.work()
    assert (queue.statuses(hangs, other), "stopped" in queue.said(hangs)[0]) == (["in-progress", "done"], True)


def test_with_no_server_the_command_does_the_work_and_exits_1_on_a_failure(queue):
    ws, good, bad = queue.ws, queue.opened("a"), queue.opened("bad")
    assert ws.json("pr", "merge", good, "--commit", queue.project.tip(f"task/{good}"))["state"] == "merged"
    failed = ws.cli("pr", "merge", bad, "--commit", queue.project.tip(f"task/{bad}"), code=1)
    assert "checks failed on pull request #2" in failed.stderr
    assert (queue.statuses(good, bad), queue.files()) == (["done", "in-progress"], {"a"})


def test_without_consent_nothing_runs_or_lands_and_operators_are_told(queue):
    ws, ref = queue.ws, queue.approved("a")
    ws.do("set_checks", board="WEB", unsandboxed=False), queue.work()
    assert (queue.checked, queue.files(), "sandbox" in ws.why(ref)) == ([], set(), True)
    assert ["cannot run" in alert for alert in standing(ws)] == [True]
    ws.do("set_checks", board="WEB", unsandboxed=True), ws.wait(minutes=1), queue.work()
    assert (queue.files(), standing(ws)) == ({"a"}, [])


def test_a_repository_that_is_out_of_reach_holds_the_queue_until_it_is_back(queue):
    ref, path = queue.approved("a"), queue.project.origin.path
    away = path.rename(path.with_name("away"))
    queue.work()
    assert "cannot be reached" in queue.ws.why(ref)
    away.rename(path), queue.ws.wait(minutes=1), queue.work()
    assert queue.statuses(ref) == ["done"]


def test_a_merge_that_failed_in_the_callers_hands_does_not_land_later(queue):
    ref, path = queue.opened("a"), queue.project.origin.path
    commit = queue.project.tip(f"task/{ref}")
    queue.check(f"mv {path} {path}.away")
    with pytest.raises(Unreachable):
        queue.ws.do("merge_pull_request", ref=ref, commit=commit)
    path.with_name(f"{path.name}.away").rename(path), queue.check(RULE), queue.ws.wait(minutes=1), queue.work()
    assert queue.files() == set()


def test_a_push_that_the_repository_declines_is_told_to_the_reviewer_once(queue):
    ref = queue.approved("a", by="lead")
    queue.project.origin.write("hooks/pre-receive", "#!/bin/sh\necho Frozen; exit 1\n").chmod(0o755)
    queue.ws.drain(), queue.work(), queue.work()
    assert (["left the merge queue" in text for text in queue.said(ref)], queue.ws.queued()) == (
        [True],
        [("lead", ref)],
    )


def test_a_release_ships_the_commit_that_was_approved_while_tasks_go_on_landing(queue):
    ws, first = queue.ws, queue.approved("a")
    queue.work()
    release = ws.do("open_release", ref=ws.get(first)["parent"])
    ws.do("merge_pull_request", ref=release["approval"], commit=release["commit"], queue_only=True)
    queue.project.push_by_hand("develop", "later", ""), queue.work()
    assert (queue.files("main"), queue.statuses(release["approval"])) == ({"a"}, ["done"])


def test_a_release_that_fails_the_checks_does_not_ship(queue):
    ws = queue.ws
    queue.project.push_by_hand("develop", "left", ""), queue.project.push_by_hand("main", "right", "")
    release = ws.do("open_release", ref=ws.new())
    with pytest.raises(Refused, match="checks failed on the release"):
        ws.do("merge_pull_request", ref=release["approval"], commit=release["commit"])
    assert queue.files("main") == {"right"}


def test_a_task_with_a_later_review_or_one_that_its_reviewer_sent_back_stays_open(queue):
    ws, project = queue.ws, queue.project
    returned = queue.opened("a")
    with project.run("lead", returned) as lead:
        lead.merge_pull_request(commit=project.tip(f"task/{returned}"))
        ws.move(returned, "in-progress", by="lead")
    ws.do("add_column", board="WEB", name="Testing", handoff="qa")
    tested = queue.approved("b", by="lead")
    ws.drain(), queue.work()
    assert (queue.statuses(returned, tested), ws.queued()) == (["in-progress", "review"], [("lead", tested)])


def test_a_restored_backup_does_not_land_what_was_taken_back_since(queue):
    ws, ref = queue.ws, queue.approved("a")
    file = backup(ws)
    ws.cli("pr", "unqueue", ref), restore(ws, file, "--replace"), queue.work()
    assert (queue.files(), "backup" in queue.pull(ref)["queue"]["why"]) == (set(), True)
