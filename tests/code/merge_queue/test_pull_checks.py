"""Checks run when a pull request opens or changes, and a review waits for them."""

from mustered.tracker.sync import leadership
from tests.support.clone import eventually
from tests.support.hosted import Hosted
from tests.support.merge_queue import RULE
from tests.support.notices import standing
from tests.support.pages import signed_in, words


def outcomes(queue, ref):
    return [check["outcome"] for check in queue.pull(ref)["checks"]]


def test_a_failure_goes_back_with_its_log_once_for_each_commit_and_not_for_ever(queue, monkeypatch):
    monkeypatch.setattr("mustered.code.pulls.repository_events._MOST_ROUNDS", 2)
    ws, ref = queue.ws, queue.opened("bad-news")
    assert outcomes(queue, ref) == ["pending"]
    queue.work(), queue.work()
    assert (outcomes(queue, ref), queue.statuses(ref)) == (["failed"], ["in-progress"])
    assert (["bad-news" in text for text in queue.said(ref)], ("dev", ref) in ws.queued()) == ([True], True)
    assert ("lead", ref) not in ws.queued()
    assert "bad-news" in ws.cli("pr", "show", ref).stdout.partition("COMMIT")[0]
    for text in "12":
        queue.project.push_by_hand(f"task/{ref}", "bad-news", text), queue.project.look(), queue.work()
    assert (len(queue.said(ref)), ["keep failing" in alert for alert in standing(ws)]) == (2, [True])
    queue.check("true"), queue.work()
    assert (outcomes(queue, ref), standing(ws)) == (["passed"], [])


def test_it_is_the_merge_result_that_is_checked_and_a_conflict_goes_back_unreviewed(queue):
    behind, together, conflicting = queue.opened("a"), queue.opened("left"), queue.opened("right", "Ours")
    queue.project.push_by_hand("develop", "right", "Theirs"), queue.project.look(), queue.work()
    assert queue.statuses(behind, together, conflicting) == ["review", "in-progress", "in-progress"]
    assert "conflicts with develop" in queue.said(conflicting)[0]


def test_a_person_has_it_checked_again(queue, tmp_path):
    queue.check(f"test ! -e a || test -e {tmp_path}/up")
    ref = queue.opened("a")
    queue.work(), (tmp_path / "up").touch()
    assert [check["outcome"] for check in queue.ws.json("pr", "check", ref)["checks"]] == ["passed"]


def test_a_board_without_checks_says_so_on_each_merge(project):
    ws, (ref, commit) = project.ws, project.built()
    assert "has no checks" in ws.cli("pr", "check", ref, code=1).stderr
    assert "Unchecked" in ws.cli("pr", "merge", ref, "--commit", commit).stderr
    assert "unchecked" in ws.get(ref)["comments"][0]["body"]


def test_through_a_server_no_review_is_spent_on_a_failure_and_only_the_command_waits(queue):
    ws = queue.ws
    ws.do("connect_agent", handle="lead", runtime="mcp"), queue.gate.touch()
    bad, good, by_hand = queue.opened("bad"), queue.opened("left"), queue.opened("right")
    with Hosted(ws) as server, server.http("lead") as lead, signed_in(server) as browser:
        eventually(lambda: "waits for the checks" in ws.why(good))
        assert ws.work("lead")["run"] is None
        assert "checks running" in words(browser.get("/merge-queue").text)
        queue.gate.unlink()
        eventually(lambda: queue.statuses(bad) == ["in-progress"] and outcomes(queue, good) == ["passed"])
        assert ws.work("lead")["run"]["ref"] == good

        queue.gate.touch(), queue.check(f"true; {RULE}")
        approved = lead.post(f"/api/items/{good}/pull/merge", json={"commit": queue.pull(good)["commit"]}).json()
        assert (approved["state"], approved["queue"]["approver"]) == ("open", "lead")
        eventually(lambda: "being checked" in words(browser.get("/merge-queue").text))
        queue.gate.unlink()
        eventually(lambda: lead.get(f"/api/items/{good}/pull/merge").json()["state"] == "merged")
        failed = ws.cli("pr", "merge", by_hand, "--commit", queue.pull(by_hand)["commit"], code=1)
        assert "is in the merge queue" in failed.stderr and "checks failed" in failed.stderr
        ws.drain()
        eventually(lambda: queue.statuses(good, by_hand) == ["done", "in-progress"])
    assert [run["ref"] for run in ws.runs() if run["agent"] == "lead" and run["started"]] == [good]


def test_a_commit_that_was_pushed_just_before_the_hand_off_is_checked_before_its_review(queue):
    ws, project, ref = queue.ws, queue.project, queue.opened("a")
    ws.move(ref, "in-progress"), queue.work(), ws.do("connect_agent", handle="lead", runtime="mcp")
    project.look(), project.push_by_hand(f"task/{ref}", "bad", ""), ws.move(ref, "review", by="dev")
    with Hosted(ws):
        eventually(lambda: leadership.is_serving(ws.workspace))
        eventually(lambda: ws.work("lead")["run"] or queue.statuses(ref) == ["in-progress"])
        assert [run for run in ws.runs() if run["agent"] == "lead" and run["started"]] == []
        project.person.git("rm", "-q", "bad"), project.push_by_hand(f"task/{ref}", "a", "Mended")
        ws.move(ref, "review", by="dev")
        assert eventually(lambda: ws.work("lead")["run"])["ref"] == ref
        assert outcomes(queue, ref) == ["passed"]


def test_no_review_starts_on_what_a_person_has_approved_and_the_command_returns_with_the_task_closed(queue):
    ws, ref = queue.ws, queue.opened("a")
    ws.do("connect_agent", handle="lead", runtime="mcp"), queue.approve(ref), queue.gate.touch()
    with Hosted(ws):
        eventually(lambda: queue.checked and leadership.is_serving(ws.workspace))
        assert (ws.work("lead")["run"], ("lead", ref) in ws.queued()) == (None, True)
        queue.gate.unlink()
        assert eventually(lambda: ws.do("wait_for_merge", ref=ref)["state"] == "merged")
        assert (queue.statuses(ref), len(ws.get(ref)["proofs"])) == (["done"], 1)
