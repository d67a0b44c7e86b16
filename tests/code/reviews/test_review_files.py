"""The files in `reviews/`: made and changed by hand, merged, and going wherever their item goes."""

import json

import pytest

from mustered.model.errors import Forbidden
from mustered.store.index import index, reviews
from mustered.store.index.snapshot import Snapshot
from mustered.store.session import DAEMON, Session
from mustered.store.state.review_drafts import DRAFTS
from mustered.tracker.reviews import remarks
from tests.support.project import code_repository

DEV = "Dev <dev@members.mustered.invalid>"


def test_a_file_by_hand_counts_as_its_committers_and_a_broken_one_hides_nothing(desk):
    ws, folder = desk.ws, f"reviews/{desk.ref.lower()}"
    ws.write(
        f"{folder}/a note.md",
        "\ufeff---\r\nPath: ./app.py\r\nline: L4-L3\r\nauthor: dev\r\nmood: 07\r\n---\r\nWhy?\r\n",
    )
    ws.write(f"{folder}/verdict.md", "---\nverdict: Request changes\n---\nNot yet\n")
    broken = {
        "line.md": "path: app.py\nline: many",
        "both.md": "path: app.py\nverdict: approve",
        "no-path.md": "line: 3",
    }
    for name, fields in broken.items():
        ws.write(f"{folder}/{name}", f"---\n{fields}\n---\nText\n")
    ws.write("reviews/WEB-99/lost.md", "Text"), ws.write("reviews/Q1-2024/not-ours.md", "---\nline: many\n---\n")
    ws.commit(), ws.tick()

    (thread,), (review,) = desk.seen()["threads"], desk.seen()["reviews"]
    assert (desk.said(), thread["code"], thread["commit"]) == ([["ana: Why?"]], "line 3\nline 4", desk.commit)
    assert (review["author"], review["verdict"], review["text"]) == ("ana", "changes_requested", "Not yet")
    assert "mood: 07" in desk.file(thread["id"]).read_text()
    assert {(p["path"].rpartition("/")[2], p["line"], p["message"]) for p in ws.problems()} == {
        ("line.md", 3, "line is “many”"),
        ("both.md", 3, "a file holds a review or a comment, and this is both"),
        ("no-path.md", 2, "this comment has a line, and no path"),
        ("lost.md", 1, "there is no item WEB-99"),
    }

    reply = desk.comment("And this", thread=thread["id"])
    ws.replace(desk.file(thread["id"]), "line: 4", "line: [4"), ws.commit()
    assert (desk.said(), len(ws.problems())) == ([["ana: Why?", "ana: And this"]], 5)
    desk.file(thread["id"]).unlink(), ws.commit()
    assert (desk.said(), desk.states()) == ([["ana: And this"]], [(True, None)])
    desk.do("resolve_thread", thread=reply)
    assert desk.states() == [(False, "ana")]


def test_an_agents_commit_is_no_persons_word(desk):
    ws, first, second = desk.ws, desk.comment("First"), desk.comment("Second")
    ws.tick()
    resolving = f"---\nauthor: ana\nthread: {first}\nresolved: true\n---\n"
    ws.git("switch", "-qc", "mustered-proposal/forged")
    ws.write(desk.file(first).with_name("20990101T000000Z-ana.abcdef.md"), resolving), desk.file(second).unlink()
    ws.write(f"reviews/{desk.ref}/done.md", resolving), ws.commit(author=DEV), ws.git("switch", "-q", "-")

    reasons = {each["reason"] for each in ws.do("review", range="mustered-proposal/forged")["not_allowed"]}
    assert reasons == {
        "the comment is signed as ana",
        "only admins and owners can change someone else's comment, and dev is an agent",
    }
    with pytest.raises(Forbidden, match="dev has written in ana's name"):
        ws.do("accept_proposal", name="forged")
    ws.git("merge", "-q", "mustered-proposal/forged"), ws.tick()
    assert (desk.said(), desk.states()) == ([["ana: First"], ["ana: Second"]], [(True, None)] * 2)
    assert not [line for line in ws.story() if line.startswith("ana") and "resolved" in line]


def test_threads_merge_in_plain_git_and_go_with_their_item(desk, tmp_path):
    ws, thread = desk.ws, desk.comment()
    ws.git("branch", "side"), desk.comment("Here", thread=thread), ws.git("switch", "-q", "side")
    desk.comment("There", thread=thread), ws.git("switch", "-q", "-"), ws.git("merge", "-q", "--no-edit", "side")
    said = desk.said()
    assert (said, ws.problems()) == ([["ana: Why?", "ana: Here", "ana: There"]], [])

    ws.git("branch", "-f", "side"), ws.do("delete_item", ref=desk.ref)
    assert (ws.git("ls-files", "reviews"), ws.story()[-1]) == ("", f"ana: {desk.ref} deleted “Greet”")
    ws.git("switch", "-q", "side"), desk.comment("Meanwhile", thread=thread), ws.git("switch", "-q", "-")
    ws.git("merge", "-q", "--no-edit", "side"), ws.tick()
    said[0].append("ana: Meanwhile")
    assert (desk.said(), ws.problems()) == (said, [])

    ws.do("create_board", key="OPS", name="Ops")
    ws.write(f"boards/OPS/items/0000/{ws.file(desk.ref).name}", ws.file(desk.ref).read_bytes())
    ws.git("rm", "-q", ws.get(desk.ref)["path"])
    ws.commit(), ws.tick()
    assert (ws.get(desk.ref)["ref"], desk.said(), desk.seen()["number"]) == ("OPS-1", said, None)
    ws.replace(desk.file(thread), "Why?", "Why so?"), ws.commit()
    assert ws.story()[-1] == "ana: OPS-1 edited a comment by ana in pull request #1: Why so?"

    def exported(board):
        return [file for file in ws.do("export_workspace", board=board)["files"] if file["path"].startswith("reviews/")]

    assert (len(exported("OPS")), exported("WEB")) == (4, [])
    (tmp_path / "export.json").write_text(json.dumps(ws.do("export_workspace")))
    other = type(ws).init(tmp_path / "other")
    other.cli("import", "mustered", str(tmp_path / "export.json"), "--board", "OPS")
    assert other.do("list_review_threads", ref="OPS-1")["threads"] == desk.seen()["threads"]


def test_a_teammates_clone_lists_threads_and_is_sent_to_the_server_for_the_rest(desk, tmp_path):
    desk.comment()
    other = desk.ws.clone(tmp_path / "other")
    assert "Why?" in other.cli("pr", "threads", desk.ref).stdout
    for command in (["show"], ["review", "--approve"]):
        assert "mustered login URL" in other.cli("pr", *command, desk.ref, code=1).stderr


def test_a_thread_lasts_until_its_work_is_merged(desk, tmp_path):
    ws, project = desk.ws, desk.project
    desk.comment(), desk.comment("Draft", line=3, draft=True), desk.review(by="lead", text="Fine")
    desk.do("close_pull_request"), desk.do("open_pull_request")
    seen = desk.seen()
    assert (seen["number"], seen["reviews"], desk.states(), len(seen["drafts"])) == (2, [], [(True, None)], 1)

    project.origin, _ = code_repository(tmp_path / "elsewhere")
    project.person.git("remote", "set-url", "origin", str(project.origin.path))
    project.person.git("push", "-qf", "origin", "origin/main:refs/heads/main")
    ws.do("set_repository", board="WEB", url=str(project.origin.path), development="develop")
    project.push_by_hand(f"task/{desk.ref}", "app.py", "new\nline 1\nline 2\nline 3\n")
    commit = desk.do("open_pull_request")["commit"]
    assert [each["line"] for each in (*desk.seen()["threads"], *desk.seen()["drafts"])] == [3, 4]

    desk.do("merge_pull_request", commit=commit)
    project.push_by_hand(f"task/{desk.ref}", "more.py", "more\n"), desk.do("open_pull_request")
    assert (desk.said(), len(desk.seen(number=1)["threads"])) == ([], 1)


def test_reading_one_items_threads_costs_no_more_among_many(desk):
    desk.comment()
    item_id, steps = desk.ws.get(desk.ref)["name"][-6:], []
    with index.current(desk.ws.workspace) as db:

        def cost():
            steps.clear()
            db.set_progress_handler(lambda: steps.append(None), 1)
            assert len(reviews.of_items(Snapshot(db), [item_id])) == 1
            db.set_progress_handler(None, 1)
            return len(steps)

        few = cost()
        numbers = "WITH RECURSIVE past(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM past WHERE n < 5000)"
        db.execute(
            f"{numbers} INSERT INTO files SELECT n, kind, n, '', NULL, data FROM past, files WHERE kind = 'review'"
        )
        assert cost() <= few + 10
        db.rollback()


def test_a_repositorys_own_file_named_reviews_stays(desk):
    desk.ws.write("reviews", "Ours\n"), desk.ws.commit(), desk.comment()
    assert (desk.ws.git("show", "HEAD:reviews"), desk.said()) == ("Ours", [["ana: Why?"]])


def test_drafts_that_nobody_can_send_go_after_three_months(desk):
    ws = desk.ws
    (
        ws.add("bo"),
        desk.comment(by="bo", draft=True),
        desk.comment("Mine", draft=True),
        ws.do("remove_member", handle="bo"),
    )
    for days, left in ((89, {"ana", "bo"}), (2, {"ana"})):
        ws.wait(days=days)
        with Session.open(ws.workspace, DAEMON) as session:
            remarks.forget_lost_drafts(session)
            assert {kept.remark.author for kept in DRAFTS.all(session.state).values()} == left


@pytest.mark.parametrize("has_tombstone", [True, False])
def test_an_item_that_is_deleted_without_its_reviews_stays_deleted(desk, has_tombstone):
    """So 0.1.0 deletes, and so does a person with git."""
    ws, path = desk.ws, desk.ws.get(desk.ref)["path"]
    desk.comment(), ws.tick()
    ws.git("mv", path, path.removesuffix(".md") + ".deleted") if has_tombstone else ws.git("rm", "-q", path)
    ws.commit(), ws.tick()
    assert (desk.ref in ws.refs(), ws.git("ls-files", "reviews"), ws.problems()) == (False, "", [])
