"""A board requires a person's approval."""

import pytest

from mustered.model.errors import Forbidden, Invalid
from tests.support.clone import Clone
from tests.support.review_gates import CODE, Desk


@pytest.fixture
def desk(project):
    project.ws.add("bo", role="member")
    return Desk(project)


def test_a_named_path_waits_for_a_person_at_no_cost_and_holds_up_no_other(desk):
    ws = desk.ws
    with pytest.raises(Forbidden):
        ws.do("set_required_approval", board="WEB", always=False, by="bo")
    with pytest.raises(Invalid, match="names no path"):
        ws.do("set_required_approval", board="WEB", paths=["../db"])
    assert (
        "changes to *.sql, db/"
        in ws.cli("board", "repo", "WEB", "--approval-for", "*.sql", "--approval-for", "db/").output
    )
    held, free = desk.opened("schema.sql"), desk.opened()
    why = "it waits for a person's approval, since it changes schema.sql"
    assert (desk.pull(held)["review"]["needs_approval"], desk.awaiting("ana")) == (True, [])
    assert f"is in the merge queue, and {why}. Your run is over" in desk.lead_approves(held)["message"]
    desk.lead_approves(free)
    assert (desk.lands(free), desk.lands(held), why in ws.why(held)) == (True, False, True)
    assert desk.awaiting("ana") == [(held, "It needs a person's approval, since it changes schema.sql")]
    assert ["changes schema.sql" in text for text in desk.alerts("ana")] == [True]

    ws.drain(), ws.wait(hours=3), ws.tick(), ws.wait(hours=2)
    assert ("lead", held) not in ws.queued()
    assert "has waited 4 hours" in desk.alerts("ana")[0]
    ws.add("cy", role="admin"), ws.wait(hours=20)
    assert ["ana has not reviewed" in text for text in desk.alerts("cy")] == [True]
    ws.drain(), desk.review(held, approve=True, text="Fine by me")
    assert (ws.queued(), desk.lands(held), ws.get(held)["status"], desk.alerts("ana")) == ([], True, "done", [])
    assert "by lead with the approval of ana" in ws.get(held)["comments"][-1]["body"]


def test_an_approval_is_for_what_was_approved_and_no_commit_gives_one(desk, project):
    ws, ref = desk.ws, desk.opened()
    ws.do("set_required_approval", board="WEB", always=True)

    def approved():
        return desk.pull(ref)["review"]["approved_by"]

    desk.review(ref, approve=True)
    assert (approved(), desk.lands(ref)) == (["ana"], False)
    ws.move(ref, "in-progress"), ws.tick(), ws.move(ref, "review", by="dev")
    assert approved() == []
    desk.review(ref, approve=True, text="Again")
    project.push_by_hand(f"task/{ref}", "app.py", CODE * 2), ws.do("fetch_repository", board="WEB")
    assert approved() == []

    desk.review(ref, approve=True, text="And again"), ws.cli("undo", "--yes")
    assert approved() == []

    desk.lead_approves(ref)
    forged = f"---\nauthor: ana\nverdict: approved\ncommit: {desk.pull(ref)['commit']}\n---\n"
    item_id = ws.get(ref)["name"].rpartition(".")[2]
    ws.write(f"reviews/{item_id[:2]}/{item_id}/20270104T120000Z-ana.aaaaaa.md", forged), ws.commit()
    assert (len(ws.do("list_review_threads", ref=ref)["reviews"]), approved(), desk.lands(ref)) == (3, [], False)
    ws.replace("members/lead.md", "role: agent", "role: member"), ws.commit()
    desk.review(ref, approve=True, by="lead")
    assert ws.do("merge_pull_request", ref=ref, commit=desk.pull(ref)["commit"], by="lead")["queue"]["step"] == "held"
    assert ws.do("merge_pull_request", ref=ref, commit=desk.pull(ref)["commit"])["state"] == "merged"


def test_both_names_of_a_file_count_whichever_branch_renames_it(desk, project):
    ws, person = desk.ws, project.person

    def rename(branch, old, new):
        person.git("fetch", "-q"), person.git("switch", "-qC", branch, f"origin/{branch}")
        (person.path / "db").mkdir(exist_ok=True), person.git("mv", old, new), person.commit("Rename")
        person.git("push", "-q", "origin", branch), ws.do("fetch_repository", board="WEB")

    ws.do("set_required_approval", board="WEB", paths=["db/"])
    project.push_by_hand("develop", "app.py", CODE * 5)
    edits = desk.opened("app.py", CODE * 5 + "pass\n")
    rename("develop", "app.py", "db/app.py")
    assert desk.pull(edits)["review"]["needs_approval"] is False
    assert "since it changes db/app.py" in desk.lead_approves(edits)["message"]

    moves = desk.opened("other")
    rename(f"task/{moves}", "db/app.py", "free.py")
    assert desk.pull(moves)["review"]["approval_reason"] == "it changes db/app.py"


def test_another_boards_setting_holds_a_shared_branch_and_a_restore_takes_approvals_back(desk, project, tmp_path):
    ws, ref = desk.ws, desk.opened()
    ws.do("create_board", key="OPS", name="Ops")
    ws.do("set_repository", board="OPS", url=str(project.origin.path), development="develop")
    ws.do("set_required_approval", board="OPS", always=True)
    assert "it waits for a person's approval" in desk.lead_approves(ref)["message"]
    desk.review(ref, approve=True)
    ws.cli("backup", backup := str(tmp_path / "backup.tar.gz"))
    ws.cli("restore", backup, str(tmp_path / "restored"), "--take-over")
    restored = Clone(tmp_path / "restored").do("get_code", ref=ref)["pulls"][0]
    assert (restored["queue"]["step"], restored["review"]["needs_approval"], desk.lands(ref)) == ("refused", True, True)
