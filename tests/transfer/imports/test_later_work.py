"""An import beside what people do on the board afterwards."""

import pytest

from mustered.model.errors import Conflict
from tests.support.imports import beads, front, imports, issue, reasons


def test_the_same_file_changes_nothing_for_another_admin_or_after_milestones_were_edited(ws):
    ws.add("bo", role="admin")
    table = "ID,Title,Assignee,Milestone\n1,A,ana@example.com,Version 1.0\n2,B,,Gone\n"
    imports(ws, "csv", table)
    ws.do("update_milestone", name="Version 1.0", title="Launch")
    ws.do("remove_milestone", name="gone")
    tally = imports(ws, "csv", table + "3,C,,Version 1.0\n", by="bo")

    assert (tally["unchanged"], tally["members"], tally["notes"]) == (2, [], [])
    assert [each["title"] for each in ws.do("list_milestones")["items"]] == ["Launch"]
    assert [ws.get(ref)["milestone"] for ref in ws.refs()] == ["version-1-0", None, "version-1-0"]


def test_an_item_on_another_board_gets_no_column_that_this_board_lacks(led):
    led.do("add_column", board="WEB", name="Legal")
    beads(led, issue("a"))
    led.do("create_board", key="OPS")
    led.git("mv", str(led.file("WEB-1")), "boards/OPS/")
    led.commit()
    led.tick()
    tally = beads(led, issue("a", status="legal", description="New"), board="WEB")

    assert reasons(tally["notes"]) == ["a: OPS-1 is on another board now, and keeps its status"]
    assert [led.get("OPS-1")[key] for key in ("status", "description")] == ["todo", "New"]


def test_a_person_releases_an_item_by_hand_or_by_choosing_the_assignee_that_it_has(led):
    beads(led, issue("a", assignee="robot", status="in_progress"), issue("b", assignee="robot"), people=["robot=dev"])
    led.update("WEB-1", by="dev", assignee="dev")
    assert (led.queued(), front(led, "WEB-1", "hold")) == ([], ["imported"])
    led.update("WEB-1", assignee="dev")
    led.hand_edit("WEB-2", status="in-progress")
    assert led.queued() == [("dev", "WEB-1"), ("dev", "WEB-2")]


def test_the_trailer_hides_nothing_that_a_member_an_agent_or_an_outsider_commits(led):
    led.add("bo")
    authors = ["Bo <bo@example.com>", "QA <qa@members.mustered.invalid>", "Eve <eve@example.com>"]
    refs = [led.new(status="backlog", assignee="dev") for _ in authors]
    led.tick()
    led.replace("members/bo.md", "role: member", "role: admin")
    for n, (ref, author) in enumerate(zip(refs, authors, strict=True)):
        led.type(ref, status="todo")
        led.commit(f"Tidy\n\nAction-Id: typed{n}\nImport: csv", author=author)
    assert led.queued() == [("dev", ref) for ref in refs]


def test_undoing_an_import_keeps_a_newcomer_with_other_work_and_loses_no_attachment(ws):
    first = beads(ws, issue("a", assignee="kim"), issue("b", assignee="lee"))["commit"]
    own = ws.new(assignee="kim")
    ws.do("undo", commit=first)
    assert (ws.refs(), ws.get(own)["assignee"]) == ([own], "kim")
    assert not (ws.path / "members/lee.md").exists()

    second = beads(ws, issue("c"))["commit"]
    ws.do("attach", ref="WEB-4", name="shot.png", content="aGk=")
    with pytest.raises(Conflict, match="an attachment depends on it"):
        ws.do("undo", commit=second)


@pytest.mark.parametrize("last_in_the_record", ["ana", "bo"])
def test_a_record_that_two_clones_imported_is_marked_and_later_imports_follow_the_first(team, last_in_the_record):
    table = "ID,Title\n1,Shared\n"
    team.bo.new("Takes the first number")
    for name, clone in (("ana", team.ana), ("bo", team.bo)):
        imports(clone, "csv", table)
        (file,) = clone.path.glob("imports/**/*.jsonl")
        file.rename(file.with_name(f"000001.{'z' if name == last_in_the_record else 'a'}.jsonl")), clone.commit()
    team.sync()
    (copy,) = team.ana.refs(label=["duplicate"])
    assert front(team.ana, copy, "title", "duplicate_of", "source") == ["Shared", "WEB-1", None]
    assert "imported on two clones" in team.ana.get(copy)["comments"][0]["body"]
    team.bo.do("delete_item", ref=copy)
    assert imports(team.bo, "csv", "ID,Title\n1,Renamed\n", name="tasks")["updated"] == 1
    assert team.bo.get("WEB-1")["title"] == "Renamed"
