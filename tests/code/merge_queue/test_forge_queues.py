"""A branch that requires GitHub's own merge queue."""

from unittest import mock

import pytest

from mustered.code.forges.github.repository import GitHubRepository
from mustered.code.merge_queue import batches
from mustered.model.errors import Forbidden, Refused, Unreachable
from tests.support.clone import eventually
from tests.support.github.merge_queues import MergeQueue
from tests.support.github.queued import MERGE, Queued
from tests.support.github.world import Refusal
from tests.support.hosted import Hosted
from tests.support.pages import signed_in, words


@pytest.fixture
def queue(on_github, shop):
    return Queued(on_github, shop)


@pytest.fixture
def githubs(queue, shop):
    return MergeQueue.require(shop, "develop")


def test_pull_requests_follow_each_other_in_and_close_when_they_have_merged(queue, githubs, hub, shop):
    needed, needy, shop.merge_methods = queue.opened("needed"), queue.opened("needy"), ("squash",)
    for number in (needed, needy, needed):
        reply = queue.merge(number)
        assert (reply["state"], reply["queue"]["step"]) == ("open", "handed-over")
    queue.ws.drain(), queue.later()
    assert (githubs.entered, queue.status(needed), queue.proofs(needed)) == ([needed, needy], "review", [])
    assert "waits in GitHub's merge queue" in queue.ws.why(queue.refs[needy])
    assert queue.place(needy).why == "it waits in GitHub's merge queue"
    hub.calls.clear(), queue.work()
    assert hub.calls == []

    githubs.merge(), queue.later()
    assert (queue.has_proof_of_a_pass(needed), queue.has_proof_of_a_pass(needy), queue.woken()) == (True, True, [])
    assert queue.ws.do("verify", ref=queue.refs[needy])["holds"]


def test_a_server_follows_it_by_webhook_and_shows_it_meanwhile(queue, githubs, hub, shop):
    (
        queue.ws.do("create_board", key="OPS", name="Ops"),
        queue.ws.do("set_repository", board="OPS", url=shop.url, development="next"),
    )
    number = queue.approved("one")
    queue.ws.drain()
    with Hosted(queue.ws) as server, signed_in(server) as browser:
        eventually(lambda: githubs.entries)
        assert "It waits in GitHub's merge queue" in words(browser.get("/merge-queue").text)
        assert "handed-over" in queue.ws.cli("pr", "queue").stdout
        githubs.merge(), hub.deliver(server.url, shop, "pull_request")
        eventually(lambda: queue.has_proof_of_a_pass(number) if queue.proofs(number) else None)
    assert githubs.entered == [number]


def test_an_admins_token_does_not_pass_by_the_queue(queue, githubs, hub):
    queue.ws.do("disconnect_github", yes=True)
    queue.ws.do("set_github_token", token=hub.personal_token("ana"), url=hub.url)
    queue.merge(number := queue.opened("one"))
    assert (githubs.entries, MERGE in dict(hub.calls)) == ([number], False)


def test_an_ejected_one_goes_back_to_its_author_and_those_behind_it_are_checked_without_it(queue, githubs):
    needed, needy, other = (queue.approved(name) for name in ("needed", "needy", "other"))
    queue.work(), githubs.remove(needed, "failed_checks"), queue.ws.drain(), queue.later(), queue.later()
    assert (githubs.entries, githubs.entered) == ([other], [needed, needy, other, other])
    assert sorted(queue.woken()) == [("dev", needed), ("dev", needy)]
    assert ["out of its merge queue: failed checks" in text for text in queue.said(needed)] == [True]
    githubs.merge(), queue.later()
    assert (queue.files(), queue.has_proof_of_a_pass(other)) == (["other"], True)


@pytest.mark.parametrize("does_it_merge", [True, False])
def test_one_that_fails_on_top_of_another_is_blamed_only_if_that_one_merges(queue, githubs, does_it_merge):
    left, right = queue.approved("left"), queue.approved("right")
    queue.ws.drain(), queue.work()
    assert (githubs.entries, queue.woken()) == ([left], [])
    assert queue.place(right).why == f"it fails the checks on top of #{left} in GitHub's merge queue"
    githubs.merge() if does_it_merge else githubs.remove(left, "checks_timed_out")
    queue.later()
    assert (githubs.entries, queue.woken()) == (
        ([], [("dev", right)]) if does_it_merge else ([right], [("lead", left)])
    )


def test_one_that_is_gone_without_a_reason_is_given_a_moment_and_never_put_back(queue, githubs):
    queue.merge(number := queue.opened("one"))
    githubs.entries.clear(), queue.ws.drain(), queue.later()
    assert (queue.place(number).step, queue.woken()) == ("handed-over", [])
    queue.later(), queue.later()
    assert (githubs.entered, queue.woken()) == ([number], [("lead", number)])


def test_no_agent_puts_back_what_a_person_took_out_on_github(queue, githubs):
    queue.merge(number := queue.opened("one"))
    githubs.remove(number, "manual", "bo"), queue.ws.drain(), queue.later()
    assert (queue.said(number), queue.woken()) == (["bo took pull request #1 out of GitHub's merge queue."], [])
    with pytest.raises(Forbidden, match="bo took"):
        queue.merge(number)


def test_it_leaves_githubs_queue_with_its_approval(queue, githubs, hub, shop):
    ws, (number,) = queue.ws, [queue.approved("one")]
    queue.work(), ws.do("pause"), queue.work()
    assert githubs.entries == []
    ws.do("resume"), queue.work(), ws.drain()
    assert githubs.entries == [number]
    shop.comment(number, "bo", "Wait"), queue.later()
    assert (githubs.entries, ("lead", number) in queue.woken()) == ([], True)
    queue.merge(number), ws.do("unqueue_pull_request", ref=queue.refs[number])
    assert (githubs.entries, len(githubs.entered)) == ([], 3)


def test_taking_it_out_while_github_is_down_says_so_and_is_done_later(queue, githubs, hub):
    queue.merge(number := queue.opened("one"))
    hub.refusing = Refusal(503, "Unavailable")
    with pytest.raises(Unreachable, match="may still be in GitHub's merge queue"):
        queue.ws.do("unqueue_pull_request", ref=queue.refs[number])
    hub.refusing = None
    queue.work()
    assert githubs.entries == []


def test_a_rule_refuses_at_the_queues_door_and_a_lost_reply_does_not(queue, githubs, hub, shop):
    def lose_reply():
        raise Refusal(502, "Server Error")

    shop.merges_refused, number = "Waiting on code owner review", queue.opened("one")
    with pytest.raises(Refused, match="would not put #1 in its merge queue: Pull request Waiting on code owner"):
        queue.merge(number)
    shop.merges_refused, hub.after_once["enqueuePullRequest"] = None, lose_reply
    assert (queue.merge(number)["queue"]["step"], githubs.entered) == ("handed-over", [number])


@pytest.mark.parametrize("fate", ["never in", "in", "ejected"])
def test_a_crash_at_the_handover_puts_it_in_once(queue, githubs, fate):
    number, enqueue = queue.approved("one"), GitHubRepository.enqueue

    def crash(*arguments):
        fate == "never in" or enqueue(*arguments)
        raise SystemExit

    with mock.patch.object(GitHubRepository, "enqueue", crash), pytest.raises(SystemExit):
        batches.work(queue.ws.workspace, batches.Lane("WEB", "develop"))
    if fate == "ejected":
        githubs.remove(number, "merge_conflict")
    queue.work(), queue.later(), githubs.merge(), queue.later()
    assert (githubs.entered, queue.status(number)) == ([number], "in-progress" if fate == "ejected" else "done")
    assert len(queue.proofs(number)) == (fate != "ejected")


def test_what_merges_behind_a_strangers_entry_is_checked_afterwards(queue, githubs, shop):
    number, _ = queue.opened("left"), shop.commit("bo/idea", {"right": ""}, start="develop")
    githubs.add(shop.open_pull("bo/idea", "develop").number)
    queue.merge(number), githubs.merge(), queue.later()
    assert [proof.verdict for proof in queue.proofs(number)] == ["its checks failed"]
