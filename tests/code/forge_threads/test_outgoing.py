"""Reviews and line comments that were made in Mustered, on their way to GitHub."""

import pytest

from mustered.code.forge_threads.ledgers import LEDGERS
from mustered.code.forges.github.repository import GitHubRepository
from mustered.store.session import DAEMON, Session
from tests.support.github.world import BOT, Refusal

POST = "POST /repos/{owner}/{repo}/pulls/{pull_number}/reviews"


def test_a_review_arrives_as_one_that_names_its_author_and_stays_in_step_without_an_echo(desk, hub, shop):
    ranged = desk.comment("Ask @dev, not `@qa`", start_line=2, line=3, draft=True)
    removed, far = desk.comment("Keep", side="old", draft=True), desk.comment("And here", line=20, draft=True)
    review = desk.do("review_pull_request", text="Not yet", request_changes=True, commit=desk.commit)["id"]
    assert desk.read()["unsent"] == {"forge": "GitHub", "ids": [ranged, removed, far, review], "trouble": None}
    desk.send()
    [sent], first = desk.pull.reviews, desk.pull.line_comments[0]
    assert (sent["user"]["login"], sent["state"], sent["commit_id"]) == (BOT, "COMMENTED", desk.commit)
    assert f"**Ana Silva** requested changes at {desk.commit[:10]} in Mustered.\n\nNot yet" in sent["body"]
    assert "on app.py:20 " in sent["body"] and sent["body"].endswith("```\nline 20\n```\n\nAnd here")
    assert [(c["side"], c["start_line"], c["line"]) for c in desk.pull.line_comments] == [
        ("RIGHT", 2, 3),
        ("LEFT", None, 2),
    ]
    assert (desk.there(), desk.read()["unsent"]) == (["Ask @\u200bdev, not `@qa`", "Keep"], None)

    shop.reply(1, "bo", "Yes", first), desk.project.look()
    desk.comment("Done", thread=ranged, by="dev"), desk.comment("Done too", thread=far, by="dev")
    desk.do("edit_review_comment", comment=far, text="There"), desk.do("delete_review_comment", comment=removed)
    desk.do("delete_review_comment", comment=ranged), desk.do("resolve_thread", thread=ranged)
    desk.send()
    assert desk.there() == ["_This comment was deleted in Mustered._", "Yes", "Done"]
    assert "(an agent) in Mustered" in desk.pull.line_comments[2]["body"] and sent["body"].endswith("There")
    assert ["replied on app.py:20" in each["body"] for each in desk.pull.reviews].count(True) == 1
    assert desk.pull.resolved == {first["id"]: BOT}

    hub.writes.clear()
    with Session.open(desk.ws.workspace, DAEMON) as session:  # As at a new leader.
        LEDGERS.delete(session.state, *LEDGERS.keys(session.state))
    desk.project.look()
    assert desk.here() == [[("bo@github", "Yes"), ("dev", "Done")], [("ana", "There"), ("dev", "Done too")]]
    assert (hub.writes, len(desk.read()["reviews"]), desk.read()["unsent"]) == ([], 1, None)
    shop.merge(1, by="ana"), desk.project.look(), desk.send(minutes=11)
    desk.do("reopen_thread", thread=ranged), desk.send()
    assert desk.pull.resolved == {first["id"]: None}


def test_each_comment_arrives_once_through_a_lost_reply_a_crash_an_outage_and_a_refusal(desk, hub, shop, monkeypatch):
    def lose_the_reply():
        raise Refusal(504, "We couldn't respond to your request in time")

    def crash(*arguments, send=GitHubRepository.send_review):
        send(*arguments)
        raise KeyboardInterrupt

    hub.after_once[POST] = lose_the_reply
    desk.comment("One"), desk.send(), desk.send(seconds=61)
    second = desk.comment("Two")
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(GitHubRepository, "send_review", crash), desk.send()
    desk.do("edit_review_comment", comment=second, text="Two, changed"), desk.send(seconds=61)
    assert desk.there() == ["One", "Two, changed"]

    hub.refusing = Refusal(503, "No server is available")
    third = desk.comment("Three", commit=None)
    desk.send(), hub.calls.clear(), desk.send()
    assert (hub.calls, desk.read()["unsent"]["trouble"]) == ([], "GitHub has trouble (No server is available)")
    shown = desk.ws.cli("pr", "show", desk.ref).output
    assert ("+three" in shown, "last seen: GitHub has trouble (No server is available)." in shown) == (True, True)
    hub.refusing, hub.refusing_once[POST] = None, Refusal(403, "Unable to create comment because issue is locked.")
    shop.comment(1, "mallory", f"<!-- mustered aaaaaaaaaa {third} -->", "app.py", 2)
    desk.comment("Its reply", thread=third), desk.comment("Four", thread=second), desk.send(seconds=61)
    assert desk.there()[3:] == ["Four"]
    shown = desk.ws.cli("pr", "show", desk.ref).output
    assert "2 comments have not reached GitHub yet: GitHub refused: Unable" in shown
    assert "\napp.py\t2\t2\t\n" in shown
    desk.send(seconds=61)
    assert (desk.there()[3:], desk.read()["unsent"]) == (["Four", "Three", "Its reply"], None)

    hub.refusing_once[POST] = Refusal(403, "You have exceeded a secondary rate limit", {"Retry-After": "600"})
    desk.comment("Five"), desk.send()
    desk.comment("Six", commit=None)
    assert "rate limit is reached until" in desk.read()["unsent"]["trouble"]


def test_a_comment_whose_commit_or_line_github_refuses_still_arrives(desk, hub, shop):
    moved, outdated = desk.comment("Moved"), desk.comment("Outdated", line=3)
    desk.project.origin.git("branch", "-f", f"bo/{desk.ref}", "develop")
    head = desk.push("new\n", "two\n")
    desk.project.look()
    [sent], [comment] = desk.pull.reviews, desk.pull.line_comments
    assert (sent["commit_id"], comment["line"], moved in comment["body"]) == (head, 3, True)
    assert outdated in sent["body"] and sent["body"].endswith("three\n```\n\nOutdated")

    hub.refusing_once[POST] = Refusal(422, "Unprocessable Entity", errors=["Diff entry app.py diff is too large"])
    for letter in "ab":
        desk.comment(letter * 40_000, commit=head)
    desk.send()
    assert [each["body"][-40_000:] for each in desk.pull.reviews[1:]] == ["a" * 40_000, "b" * 40_000]


def test_a_verdict_is_githubs_own_only_under_its_authors_own_token(desk, hub, shop):
    def state_after(**review):
        desk.do("review_pull_request", commit=desk.commit, **review), desk.send()
        return desk.pull.reviews[-1]["state"]

    ws = desk.ws
    ws.do("set_github_token", token=hub.personal_token("ana"), url=hub.url, yes=True)
    ws.add("cy", github="ana")
    assert state_after(approve=True, by="cy") == "COMMENTED"
    ws.do("remove_member", handle="cy"), ws.do("update_member", handle="ana", github="ana")
    assert state_after(approve=True) == "APPROVED"
    desk.pull.author = "ana"
    assert state_after(request_changes=True, text="No") == "COMMENTED"
    desk.project.look()
    assert (len(desk.pull.reviews), len(desk.read()["reviews"])) == (3, 3)
