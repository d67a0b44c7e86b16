import pytest

from mustered.model import input_limits
from mustered.model.errors import Ambiguous, Forbidden
from tests.support.imports import beads, encoded, front, imports, issue, reasons, remarks
from tests.transfer.imports import samples


def test_an_import_is_one_commit_and_a_dry_run_is_none(ws, tmp_path):
    (file := tmp_path / "tasks.csv").write_text(samples.SHEET + "4,,,,,,,,,,\n")
    before = ws.head
    preview = ws.cli("import", "csv", str(file), "--dry-run")
    assert (ws.head, ws.refs(all=True)) == (before, [])
    assert preview.stdout == "Would import to WEB: 3 new, 0 updated, 0 unchanged; 0 comments, 1 link; 1 not imported\n"
    assert "not imported: line 6: it has no Title" in preview.stderr

    assert "mustered undo" in ws.cli("import", "csv", str(file), "--board", "web").stderr
    assert (ws.git("rev-parse", "HEAD~"), ws.subject) == (before, "WEB: import from csv tasks (3 new)")
    assert ws.refs(all=True) == ["WEB-1", "WEB-2", "WEB-3"]
    assert front(ws, "WEB-1", "cost_centre", "labels") == ["North", ["auth", "web"]]


def test_a_large_import_can_be_undone_and_made_again(led):
    many = [issue(f"a{n}", [f"a{n - 1}"] * (n % 2), comments=[(1, "Hi")], assignee="kim") for n in range(120)]
    led.write("notes.txt", "Not committed")
    assert beads(led, *many)["created"] == 120
    assert led.git("status", "--porcelain") == "?? notes.txt"
    (led.path / "notes.txt").unlink()
    assert led.git("fsck", "--strict", "--no-dangling") == ""

    assert led.do("undo")["changes"][-1] == "and 72 more"
    assert (led.refs(all=True), led.queued()) == ([], [])
    again = beads(led, *many)
    assert (again["created"], again["comments"], again["members"], again["skipped"]) == (120, 120, ["kim", "raj"], [])


def test_importing_again_merges_on_any_clone(ws, tmp_path):
    first = [(1, "One"), (2, "Two"), (3, "Three")]
    beads(ws, issue("a", labels=["x", "y"], comments=first, priority=1), issue("b"), issue("c"), issue("d", ["c"]))
    ws.update("WEB-1", title="Mine", add_labels=["local"], priority="low")
    ws.git("rm", "-q", *[str(path) for path in ws.file("WEB-1").with_suffix("").glob("20260203*")])
    ws.commit()
    ws.do("delete_item", ref="WEB-2")

    other = ws.clone(tmp_path / "other")
    later = [(1, "One"), (2, "Two, edited"), (3, "Three"), (4, "Four")]
    source = (
        issue("a", labels=["y", "z"], comments=later, priority=0, description="New"),
        *(issue("b", description="Changed"), issue("c", status="closed"), issue("d"), issue("e", ["a"], parent="d")),
    )
    tally = beads(other, *source)
    assert (tally["created"], tally["updated"], tally["comments"]) == (1, 3, 1)
    assert reasons(tally["skipped"]) == ["b: it was deleted here"]
    assert reasons(tally["notes"]) == ["a: priority changed on both sides, and WEB-1 keeps its own"]
    assert front(other, "WEB-1", "title", "labels", "priority") == ["Mine", ["y", "local", "z"], "low"]
    assert other.get("WEB-1")["description"] == "New"
    assert [body for _, _, body in remarks(other, "WEB-1")] == ["One", "Two, edited", "Four"]
    assert front(other, "WEB-3", "status", "hold") == ["done", None]
    assert other.get("WEB-4")["blocked_by"] == []
    assert front(other, "WEB-5", "parent", "blocked_by") == ["WEB-4", ["WEB-1"]]
    assert beads(other, *source)["commit"] is None

    other.do("undo")
    assert front(other, "WEB-3", "status", "hold") == ["todo", "imported"]
    assert beads(other, *source)["updated"] == 3


def test_two_sources_with_the_same_ids_stay_apart_and_a_renamed_file_is_known(ws):
    other = "ID,Title\n1,Paint\n2,Sand\n"
    imports(ws, "csv", samples.SHEET)
    with pytest.raises(Ambiguous, match="same ids for other items"):
        imports(ws, "csv", other)
    assert imports(ws, "csv", other, name="house")["created"] == 2
    renamed = imports(ws, "csv", other + "3,Wax\n", "export (2).csv")
    assert (renamed["created"], renamed["unchanged"]) == (1, 2)
    assert front(ws, "WEB-6", "source") == ["csv:house#3"]
    assert ws.get("WEB-1")["title"] == "Fix login"


def test_an_import_routes_nothing_wakes_nobody_and_sends_no_notice(led):
    led.add("bo")
    calls = [(1, "@dev and @bo, look")]

    def source(text, status="open"):
        return (
            issue("a", assignee="robot", description=text, comments=[*calls, (2, text)], status=status),
            issue("b", status="closed", comments=calls),
            *(issue("c", assignee="bo"), issue("d", status="in review"), issue("e", status=status)),
        )

    def is_quiet():
        head = led.head
        led.wait(days=3)
        return (led.queued(), led.do("get_inbox", by="bo")["notices"], led.head) == ([], [], head)

    beads(led, *source("First"), people=["robot=dev"])
    assert is_quiet()
    assert [front(led, ref, "assignee", "hold") for ref in ("WEB-1", "WEB-5")] == [
        ["dev", "imported"],
        [None, "imported"],
    ]

    led.move("WEB-1", "in-progress")
    assert led.queued() == [("dev", "WEB-1")]
    led.drain()
    assert beads(led, *source("@dev again", "deferred"))["updated"] == 2
    assert (led.queued(), front(led, "WEB-5", "status", "hold")) == ([], ["backlog", "imported"])
    led.do("undo")
    assert (led.queued(), front(led, "WEB-5", "status", "hold", "assignee")) == ([], ["todo", "imported", None])


def test_people_match_members_but_take_over_no_agent_or_owner(ws):
    ws.add("bo", role="admin")
    ws.add("cy", name="Cy Young")
    names = ["dev", "ana", "ana@example.com", "CY@example.com", "Cy Young", "cy@else.example", "Mustered"]
    table = "Title,Assignee,Created by\n" + "".join(f"T{n},{name},{name}\n" for n, name in enumerate(names))
    with pytest.raises(Forbidden, match="only admins"):
        imports(ws, "csv", table, by="cy")
    with pytest.raises(Forbidden, match="only owners"):
        imports(ws, "csv", table, by="bo", people=["dev=ana"])
    imports(ws, "csv", table, by="bo")

    given = [ws.get(ref)["assignee"] for ref in ws.refs()]
    assert given == ["dev-2", "ana-2", "ana-3", "cy", "cy", "cy-2", "mustered-2"]
    added = ws.do("get_member", handle="ana-3")
    assert (added["role"], added["skills"], added["emails"]) == ("member", [], [])
    assert ws.do("ask", by="dev", ref="WEB-1", question="Which?")["assignee"] == "ana"

    ws.do("remove_member", handle="cy-2")
    imports(ws, "csv", table + "New,cy@else.example,\n", by="bo")
    assert "cy-2" not in [member["handle"] for member in ws.do("list_members")["items"]]


def test_a_status_with_no_column_keeps_its_name_and_a_chosen_column_is_remembered(ws):
    table = "Title,Status,Skill,Hold\nA,Waiting for legal,backend,no\nB,Ice,,\n"
    assert imports(ws, "csv", table, columns=["ice=Backlog"])["columns"] == {
        "Waiting for legal": "Todo",
        "Ice": "Backlog",
    }
    keys = ("source_status", "skill", "source_skill", "hold", "source_hold")
    assert front(ws, "WEB-1", *keys) == ["Waiting for legal", None, "backend", "imported", "no"]
    assert imports(ws, "csv", table)["commit"] is None


def test_what_is_too_large_or_secret_is_named_and_the_rest_comes_over(ws):
    key, huge = ws.do("create_key", handle="dev")["key"], "x" * input_limits.TEXT_FILE_BYTES
    tally = beads(
        ws,
        *(issue("a", description=huge), issue("b", note="y" * 70_000), issue("c", description=f"Use {key}")),
        *(issue("d", description="a\0b"), issue("e", description="\ud800"), issue("f", title=" ")),
        issue("g", ["a"], title="word " * 100, comments=[(1, huge), (2, key), (3, "Fine")]),
    )
    assert [note["record"] for note in tally["skipped"]] == [*"abcdef", "g, comment 1", "g, comment 2"]
    assert key not in ws.git("show") + str(tally)
    assert ws.get("WEB-1")["description"] == ("word " * 100).strip()
    assert [body for _, _, body in remarks(ws, "WEB-1")] == ["Fine"]


def test_circles_of_links_are_broken_and_told(ws):
    circles = (issue("a", ["b"]), issue("b", ["a"]), issue("c", ["a", "c"], parent="a"))
    tally = beads(ws, *circles, issue("d", parent="e"), issue("e", parent="d"))
    assert [ws.get(f"WEB-{n}")["blocked_by"] for n in (1, 2, 3)] == [["WEB-2"], [], []]
    assert front(ws, "WEB-3", "parent", "source_blocked_by") == ["WEB-1", ["a", "c"]]
    assert {note["record"] for note in tally["notes"]} == set("bcde")


def test_a_server_is_sent_the_file_and_opens_no_path(ws, served, tmp_path):
    (file := tmp_path / "tasks.csv").write_text(samples.SHEET)
    ana = served.http("ana")
    assert "nothing to import" in ana.post("/api/imports", json={"kind": "csv", "source": str(file)}).text
    assert (
        served.http("dev").post("/api/imports", json={"kind": "csv", "content": encoded("Title\nA")}).status_code == 403
    )

    file.write_text(samples.SHEET + (" " * 100_000 + "\n") * 40)
    login = {"MUSTERED_URL": served.url, "MUSTERED_TOKEN": ws.do("create_key", handle="ana")["key"]}
    assert "3 new" in ws.cli("import", "csv", str(file), env=login).stdout
