"""What a writer's review on GitHub does to a task, and to an agent's merge."""

from tests.support.github.queued import Queued


def test_a_review_on_github_counts_as_one_made_here(on_github, shop):
    queue, ws = Queued(on_github, shop), on_github.ws
    ws.do("set_required_approval", board="WEB", paths=["*.sql"])
    asked, returned, guarded = queue.approved("asked"), queue.approved("returned"), queue.approved("a.sql")
    shop.review(asked, "bo", "", state="APPROVED"), shop.comment(asked, "bo", "But why?", "asked", 1)
    request = shop.review(returned, "bo", "No", state="CHANGES_REQUESTED")
    shop.review(guarded, "mallory", "", state="APPROVED")
    shop.review(guarded, "bo", "", state="APPROVED", commit=shop.head("develop"))
    ws.drain(), queue.work()  # Only its last look before a merge can have seen them.
    assert queue.files() == []
    assert sorted(queue.woken()) == [("dev", returned), ("lead", asked)]
    assert [queue.status(number) for number in (asked, returned)] == ["review", "in-progress"]

    def standing(number):
        return ws.do("get_pull_request", ref=queue.refs[number])["review"]

    assert (standing(asked)["unanswered"], standing(returned)["changes_requested_by"]) == (1, ["bo@github"])
    request["state"] = "DISMISSED"
    assert standing(returned)["changes_requested_by"] == []
    shop.review(guarded, "bo", "", state="APPROVED"), queue.later()
    assert queue.files() == ["a.sql"]
