"""Export, then import."""

import base64
import json
import random
import shutil

import pytest

from mustered.model.errors import Forbidden, Invalid, NotFound
from tests.support.clone import Clone

TEXTS = [
    "Fix: login #2",
    "=1+1",
    "0012",
    "No",
    "[draft] 日本語 🎉",
    "@dev look",
    "- [ ] done\n\n---\n\n  code",
    "'a' \"b\"",
]


@pytest.fixture
def other(tmp_path, _founded):
    return Clone(shutil.copytree(_founded, tmp_path / "other"))


def load(ws, export, **options):
    content = base64.b64encode(json.dumps(export).encode()).decode()
    return ws.do("import_items", kind="mustered", source="export.json", content=content, **options)


def board_files(ws):
    files = (path for path in (ws.path / "boards").rglob("*") if path.is_file())
    return {str(path.relative_to(ws.path)): path.read_bytes() for path in files}


def grow(ws, chance):
    def text():
        return chance.choice(TEXTS)

    ws.add("bo", "design")
    ws.do("create_board", key="OPS")
    ws.do("add_column", board="WEB", name="QA: later", wip_limit=9)
    ws.do("create_milestone", board="WEB", title="Beta", due="2027-03-01")
    ws.do("set_value", board="WEB", key="Port", value=text().partition("\n")[0])
    ws.do("set_guidelines", scope="WEB", text=text())
    refs = []
    for n in range(7):
        board = "OPS" if n == 6 else "WEB"
        fields = {
            "description": text(),
            "status": chance.choice(["backlog", "todo", "in-progress", "review", "done"]) if n else "QA: later",
            "assignee": chance.choice(["bo", "dev", None]),
            "priority": chance.choice(["low", "urgent", None]),
            "due": chance.choice(["2027-02-03", None]),
            "labels": chance.sample(["007", "a b", "yes"], chance.randrange(3)),
            "parent": refs[0] if n in (1, 2) else None,
            "blocked_by": chance.sample(refs[1:], min(n // 3, 2)),
            "milestone": "beta" if n in (0, 3) else None,
        }
        refs.append(ws.new(text().partition("\n")[0], board=board, **fields))
    for ref in chance.sample(refs, 3):
        ws.say(ref, text(), by=chance.choice(["ana", "bo", "dev"]))
    ws.do("attach", ref=chance.choice(refs), name="shot.png", content=base64.b64encode(chance.randbytes(99)).decode())
    ws.do("link_items", ref=refs[3], related=[refs[6]], duplicate_of=refs[4])
    ws.type(refs[4], Story_Points="0012  # a guess", nested="{a: [1, {b: no}]}")
    ws.file(refs[4]).write_bytes(b"\xef\xbb\xbf" + ws.file(refs[4]).read_bytes().replace(b"\n", b"\r\n"))
    ws.commit()
    ws.do("delete_item", ref=ws.new("Gone", board="WEB"))


@pytest.mark.parametrize("seed", range(2))
def test_export_then_import_gives_the_same_board_and_wakes_nobody(ws, other, seed):
    grow(ws, random.Random(seed))
    other.tick()
    export, before = ws.do("export_workspace"), other.head
    tally = load(other, export)
    assert (tally["created"], tally["comments"], tally["members"], tally["skipped"]) == (7, 3, ["bo"], [])
    assert other.git("rev-list", f"{before}..") == tally["commit"]

    unheld = {path: data.replace(b"hold: imported\r\n", b"") for path, data in board_files(other).items()}
    assert {path: data.replace(b"hold: imported\n", b"") for path, data in unheld.items()} == board_files(ws)
    again = other.do("export_workspace")
    assert (again["boards"], again["members"]) == (export["boards"], export["members"])
    for was, now in zip(export["items"], again["items"], strict=True):
        assert now["hold"] == (None if was["state"] == "done" else "imported")
        assert {key for key in was if was[key] != now[key]} <= {"hold", "state", "version", "plan"}
    assert other.do("get_guidelines", scope="WEB") == ws.do("get_guidelines", scope="WEB")
    assert other.queued() == other.problems() == other.do("get_inbox", by="bo")["notices"] == []
    assert other.head == tally["commit"] and load(other, export)["commit"] is None
    assert other.new(board="WEB") == "WEB-8"


def test_a_second_import_brings_changes_keeps_edits_and_can_be_undone(ws, other):
    first, second = ws.new("First"), ws.new("Second")
    for key in ("port", "host"):
        ws.do("set_value", key=key, value="old")
    load(other, ws.do("export_workspace"))
    for clone, key, value in ((ws, "port", "theirs"), (ws, "host", "theirs"), (other, "host", "ours")):
        clone.do("set_value", key=key, value=value)
    other.update(first, description="Ours", assignee="ana")
    other.do("delete_item", ref=second)
    assert other.new("Made here") == "WEB-3"
    ws.update(first, title="Renamed", description="Theirs")
    ws.say(first, "News")
    ws.do("link_items", ref=first, related=[ws.new("Made there")])

    before, tally = board_files(other), load(other, ws.do("export_workspace"))
    item = other.get(first)
    assert (item["title"], item["description"], item["assignee"], item["hold"]) == ("Renamed", "Ours", "ana", None)
    assert (item["related"], item["comments"][0]["body"]) == (["WEB-4"], "News")
    assert (other.get("WEB-3")["title"], other.get("WEB-4")["formerly"]) == ("Made here", ["WEB-3"])
    assert [note["reason"] for note in tally["skipped"]] == ["it was deleted here"]
    assert (tally["created"], tally["updated"], tally["unchanged"]) == (1, 1, 0)
    assert [other.do("get_value", key=key)["value"] for key in ("port", "host")] == ["theirs", "ours"]
    assert "description changed on both sides" in str(tally["notes"]) and other.problems() == []

    other.do("undo", commit=tally["commit"])
    assert {path: data for path, data in board_files(other).items() if "made-there" not in path} == before
    assert load(other, ws.do("export_workspace"))["created"] == 1 and other.problems() == []


def test_an_export_grants_no_role_takes_no_identity_and_schedules_nothing(ws, other):
    ws.add("eve", role="owner")
    ws.do("create_routine", name="spend", prompt="Spend", agent="dev", schedule="every hour")
    ws.do("create_recurring", title="Weekly", schedule="every hour", assignee="dev")
    ws.do("set_guidelines", scope="WEB", text="Theirs")
    other.do("set_guidelines", scope="WEB", text="Ours")
    other.add("cy", role="admin")
    other.add("di")
    export = ws.do("export_workspace")
    owner = other.do("list_members")["items"][0]
    identity = (other.path / "members/ana.md").read_text()
    bad = [
        "mustered.yml",
        ".github/workflows/x.yml",
        "boards/WEB/../../x.md",
        "guidelines/.template/..",
        "/skills/x.md",
    ]
    export["files"] += [{"path": path, "text": "format: 1"} for path in bad]
    export["files"] += [{"path": "members/fay.md", "text": identity}, {"path": "members/cy.md", "text": identity}]
    with pytest.raises(Forbidden):
        load(other, export, by="di")

    tally = load(other, export, by="cy")
    assert sorted(note["record"] for note in tally["skipped"]) == sorted(bad)
    team = other.do("list_members")["items"]
    people = {m["handle"]: (m["role"], m["emails"]) for m in team if m["handle"] in ("cy", "eve", "fay")}
    assert people == {
        "cy": ("admin", ["cy@example.com"]),
        "eve": ("member", ["eve@example.com"]),
        "fay": ("member", []),
    }
    assert owner in team and identity.splitlines()[1] not in (other.path / "members/fay.md").read_text()
    assert other.do("get_guidelines", scope="WEB")["text"] == "Ours"
    for _ in range(2):
        other.chore("automation.scheduler")
        other.wait(minutes=61)
    assert other.runs() == other.refs() == other.problems() == []
    assert other.do("get_routine", name="spend")["paused"] and other.do("get_recurring", name="weekly")["paused"]


def test_one_board_travels_alone_and_a_file_that_is_no_export_is_refused(ws, other):
    ws.do("create_board", key="OPS")
    ws.new(board="WEB"), ws.new(board="OPS")
    whole = ws.do("export_workspace")
    assert "boards/WEB" not in json.dumps(ws.do("export_workspace", board="ops"))
    assert load(other, whole, board="ops")["created"] == 1 and other.refs() == ["OPS-1"]
    with pytest.raises(NotFound, match="no board APP"):
        load(other, whole, board="APP")
    for export in ([], {"files": []}, whole | {"files": [{"path": 1, "text": ""}]}, whole | {"mustered_export": 2}):
        with pytest.raises(Invalid, match=r"export\.json is"):
            load(other, export)
    with pytest.raises(Forbidden):
        ws.do("export_workspace", by="dev")


def test_a_file_cannot_bring_what_would_jam_git_the_daemon_the_numbers_or_later_imports(ws):
    folder = ws.get(ws.new())["path"].removesuffix(".md")
    names = [f"{folder}/GIT~1 /x", f"{folder}/\u200c.git/x", f"{folder}.0123456789ab.moved"]
    names += ["guidelines/.template/.git", "guidelines/.template/.gitattributes"]
    names += ["boards/WEB/items/0000/WEB-999999999-x.abcdef.deleted", "imports/OPS/csv/x.1/000000/000001.abcdef.jsonl"]
    tally = load(ws, {"mustered_export": 1, "files": [{"path": name, "text": "x"} for name in names]})
    assert (len(tally["skipped"]), tally["commit"]) == (len(names), None)
