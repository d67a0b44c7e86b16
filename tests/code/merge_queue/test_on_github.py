"""The merge queue, where GitHub does the merging."""

from unittest import mock

import pytest

from mustered.code.forges.github import rate_limits
from mustered.code.forges.github.repository import GitHubRepository
from mustered.code.merge_queue import batches
from mustered.model.errors import Refused
from tests.support.checks import set_commands
from tests.support.github.merge_queues import Failure
from tests.support.github.queued import MERGE, Queued
from tests.support.github.world import Refusal


class Crash(Exception):
    pass


@pytest.fixture
def queue(on_github, shop):
    return Queued(on_github, shop)


def lose_reply():
    raise Refusal(502, "Server Error")


def test_each_tip_is_checked_before_github_makes_it(queue, shop):
    left, right, other = queue.approved("left"), queue.approved("right"), queue.approved("other")
    queue.ws.drain(), queue.work()
    assert queue.files() == ["left", "other"]
    assert (queue.has_proof_of_a_pass(left), queue.has_proof_of_a_pass(other)) == (True, True)
    assert (queue.status(right), queue.proofs(right), queue.woken()) == ("in-progress", [], [("dev", right)])
    assert ["Checks failed" in text for text in queue.said(right)] == [True]


def test_the_proof_of_a_rebase_covers_all_its_commits(queue, shop):
    shop.merge_methods, number = ("rebase",), queue.opened("one", "two")
    before = shop.commit("develop", {"other": ""})
    assert queue.merge(number)["state"] == "merged"
    assert (queue.has_proof_of_a_pass(number), queue.proofs(number)[0].before) == (True, before)
    assert queue.ws.do("verify", ref=queue.refs[number])["holds"]


def test_hosted_checks_and_comments_bind_until_the_merge(queue, shop):
    slow, failing, questioned = (queue.approved(name) for name in ("slow", "failing", "questioned"))
    shop.add_status(shop.pulls[slow].commit, "ci", "pending")
    shop.add_status(shop.pulls[failing].commit, "ci", "failure")
    shop.comment(questioned, "bo", "Is this wise?")
    queue.ws.drain(), queue.work()
    assert (queue.files(), queue.place(slow).why) == ([], "checks are still running: ci")
    assert sorted(queue.woken()) == [("dev", failing), ("dev", questioned), ("lead", questioned)]
    assert len(queue.said(failing)) == 1
    shop.add_status(shop.pulls[slow].commit, "ci", "success"), queue.later()
    assert (queue.files(), queue.has_proof_of_a_pass(slow), queue.woken()) == (["slow"], True, [])


def test_branches_that_must_be_up_to_date_are_updated_in_turn_and_cost_no_run(queue, shop):
    first, second, shop.is_strict = queue.opened("one"), queue.approved("two"), True
    reviewed, _ = shop.pulls[second].commit, shop.commit("develop", {"other": ""})
    queue.merge(first, queue_only=True), queue.work(), shop.follow_branches()
    assert [shop.is_behind(shop.pulls[number]) for number in (second, first)] == [False, True]
    shop.add_status(shop.pulls[second].commit, "ci", "pending"), queue.ws.drain(), queue.later()
    assert queue.files() == ["other"]
    shop.add_status(shop.pulls[second].commit, "ci", "success"), queue.later(), queue.later()
    assert (queue.has_proof_of_a_pass(first), queue.has_proof_of_a_pass(second), queue.woken()) == (True, True, [])
    assert (queue.proofs(second)[0].head, queue.ws.do("verify", ref=queue.refs[second])["holds"]) == (reviewed, True)


def test_a_persons_own_branch_is_not_updated(queue, shop):
    commit, shop.is_strict = shop.commit("bo/idea", {"idea": ""}, start="develop"), True
    queue.refs[1] = ref = queue.ws.new("Greet", parent=queue.issue, skill="backend")
    shop.commit("develop", {"other": ""}), shop.open_pull("bo/idea", "develop", ref), queue.project.look()
    queue.ws.update(ref, assignee="dev", status="in-progress"), queue.ws.move(ref, "review", by="dev")
    with pytest.raises(Refused, match="Required status check"):
        queue.merge(1)
    assert shop.head("bo/idea") == commit


def test_a_reviewer_hears_once_of_a_rule_that_refuses_and_then_a_person_does(queue, hub, shop):
    shop.merges_refused, number = "At least 1 approving review is required.", queue.approved("one")
    queue.ws.drain(), queue.work(), queue.later()
    assert (queue.woken(), hub.calls.count((MERGE, 405))) == ([("lead", number)], 1)
    queue.merge(number, queue_only=True), queue.work()
    assert (queue.woken(), ["approving review" in text for text in queue.said(number)]) == ([], [True])
    assert ["approving review" in text for text in queue.ws.alerts()] == [True]
    with pytest.raises(Refused, match="approving review"):
        queue.merge(number)


@pytest.mark.parametrize(
    ("route", "refusal", "why"),
    [
        (MERGE, Refusal(503, "Unavailable"), "has trouble"),
        (MERGE, Refusal(403, "You have exceeded a secondary rate limit", {"Retry-After": "600"}), "rate limit"),
        ("pullRequest", Failure("API rate limit exceeded", "RATE_LIMITED"), "rate limit"),
    ],
    ids=["down", "limited", "limited in GraphQL"],
)
def test_trouble_at_github_holds_the_queue_and_blames_nobody(queue, hub, route, refusal, why):
    number, hub.refusing_once[route] = queue.approved("one"), refusal
    queue.ws.drain(), queue.work()
    assert (queue.files(), why in queue.place(number).why, queue.said(number)) == ([], True, [])
    with mock.patch.object(rate_limits, "limited_until", return_value=None):
        queue.later()
    assert (queue.has_proof_of_a_pass(number), len(queue.said(number)), queue.woken()) == (True, 1, [])


def test_a_merge_whose_reply_is_lost_is_no_failure(queue, hub):
    number, hub.after_once[MERGE] = queue.opened("one"), lose_reply
    assert (queue.merge(number)["state"], queue.has_proof_of_a_pass(number)) == ("merged", True)


@pytest.mark.parametrize("has_merged", [False, True], ids=["before", "after"])
def test_a_crash_at_the_merge_lands_and_records_it_once(queue, hub, has_merged):
    number, merge = queue.approved("one"), GitHubRepository.merge

    def crash(*arguments):
        has_merged and merge(*arguments)
        raise Crash

    with mock.patch.object(GitHubRepository, "merge", crash), pytest.raises(Crash):
        batches.work(queue.ws.workspace, batches.Lane("WEB", "develop"))
    assert (queue.status(number), queue.proofs(number)) == ("review", [])
    queue.ws.drain(), queue.later()
    assert (queue.has_proof_of_a_pass(number), len(queue.said(number)), queue.woken()) == (True, 1, [])
    assert [call for call in hub.calls if call[0] == MERGE] == [(MERGE, 200)]


@pytest.mark.parametrize(("pushed", "verdict"), [("other", "1 check passed"), ("right", "its checks failed")])
def test_a_push_just_before_the_merge_gets_the_landed_tree_checked(queue, hub, shop, pushed, verdict):
    shop.merge_methods, number, tips = ("rebase",), queue.opened("one", "left"), []
    hub.before_once[MERGE] = lambda: tips.append(shop.commit("develop", {pushed: ""}))
    queue.merge(number)
    (proof,) = queue.proofs(number)
    assert (proof.verdict, proof.checks.tree, proof.before) == (verdict, proof.tree, tips[0])
    assert (proof.commit, queue.status(number)) == (shop.head("develop"), "done")
    urgent = [item["title"] for item in queue.ws.do("list_items")["items"] if item["priority"] == "urgent"]
    assert urgent == ["Mend the checks on develop"] * (pushed == "right")
    assert ("checks passed" in queue.said(number)[0]) == (pushed == "other")


def test_a_push_that_github_notices_starts_the_checks_again(queue, hub, shop):
    number, hub.before_once[MERGE] = queue.opened("left"), lambda: shop.commit("develop", {"right": ""})
    hub.refusing_once[MERGE] = Refusal(405, "Base branch was modified. Review and try the merge again.")
    with pytest.raises(Refused, match="checks failed"):
        queue.merge(number)
    assert queue.files() == ["right"]


def test_a_merge_without_checks_reads_the_pull_request_once(queue, hub, monkeypatch):
    monkeypatch.setattr(batches, "_JUST_NOW", batches._JUST_NOW * 100)
    set_commands(queue.project)
    number, hub.refusing_once["pullRequest"] = queue.opened("one"), Failure("Field 'x' doesn't exist on type", None)
    hub.calls.clear()
    assert queue.merge(number)["state"] == "merged"
    asked = [route for route, _ in hub.calls if route != "GET /repos/{owner}/{repo}"]
    assert (len(asked), len(set(asked))) == (8, 8)
