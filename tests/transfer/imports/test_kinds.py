import json

import pytest

from mustered.model import input_limits
from mustered.model.errors import Invalid
from tests.support.imports import front, imports, reasons, remarks, zipped
from tests.transfer.imports import samples


def test_a_backlog_project_comes_over_in_old_and_new_forms(ws, tmp_path):
    for name, text in samples.BACKLOG.items():
        (file := tmp_path / "shop/backlog" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    (tmp_path / "shop/backlog/tasks/task-9 - Link.md").symlink_to(tmp_path / "shop/backlog/drafts/draft-1 - Idea.md")
    tally = ws.json("import", "backlog", str(tmp_path / "shop"))

    assert (tally["created"], tally["comments"], tally["links"], tally["members"]) == (5, 3, 2, ["kim", "raj"])
    assert reasons(tally["skipped"]) == [
        "docs/doc-1 - Guide.md: it is a document, not a task",
        "tasks/task-3 - Torn.md: the text holds merge conflict markers",
        "tasks/task-9 - Link.md: it is empty, or a link",
    ]
    keys = ("title", "assignee", "also_assigned", "priority", "milestone", "created", "ordinal", "source")
    assert front(ws, "WEB-1", *keys) == [
        *("Login: fix #1", "kim", ["raj"], "high", "beta", "2026-02-03T09:05:00Z", "1000", "backlog:Shop#TASK-1")
    ]
    assert ws.get("WEB-1")["description"] == "Some text\n\n## Acceptance Criteria\n- [ ] It works"
    assert remarks(ws, "WEB-1") == [
        ("raj", "2026-02-04T10:00", "author: is the first word here"),
        ("someone@backlog", "2026-02-04T10:00", "Second"),
    ]
    keys = ("title", "status", "created_by", "created", "parent", "blocked_by", "source_blocked_by")
    assert front(ws, "WEB-2", *keys) == [
        *("CLI: parse [flags]", "in-progress", "raj", "2026-02-05T00:00:00Z", "WEB-1", ["WEB-3"], ["TASK-99"])
    ]
    assert remarks(ws, "WEB-2") == [("kim", "2026-02-06T08:00", "Marked")]
    assert [front(ws, f"WEB-{n}", "title", "status", "hold") for n in (3, 4, 5)] == [
        *(["Shipped", "done", None], ["Dropped", "done", None], ["Idea", "backlog", "imported"])
    ]
    assert "TASK-1.1: blocked by TASK-99: there is no such item" in reasons(tally["notes"])
    assert imports(ws, "backlog", zipped(samples.BACKLOG), "shop.zip")["commit"] is None


def test_a_reused_backlog_id_does_not_take_over_the_archived_task(ws):
    task = "---\nid: TASK-{}\ntitle: {}\nstatus: To Do\ndependencies: [{}]\n---\n".format
    files = {"tasks/task-1 - a.md": task(1, "Stays", ""), "tasks/task-3 - c.md": task(3, "Too", "")}
    imports(ws, "backlog", zipped(files | {"tasks/task-2 - b.md": task(2, "First", "")}))
    files |= {"archive/tasks/task-2 - b.md": task(2, "First", ""), "tasks/task-2 - d.md": task(2, "Second", "")}
    imports(ws, "backlog", zipped(files | {"tasks/task-1 - a.md": task(1, "Stays", "TASK-2")}))
    assert [front(ws, ref, "title", "status") for ref in ("WEB-2", "WEB-4")] == [["First", "done"], ["Second", "todo"]]
    assert ws.get("WEB-1")["blocked_by"] == ["WEB-4"]


def test_jira_comes_over_with_repeated_columns_and_its_markup(ws):
    ws.do("update_settings", timezone="Europe/Berlin")
    tally = imports(ws, "jira", samples.JIRA)

    assert tally["columns"] == {"In Progress": "In progress", "Shipped it": "Done", "Code Review": "Review"}
    keys = ("assignee", "created_by", "priority", "labels", "due", "created", "milestone", "issue_type", "last_viewed")
    assert front(ws, "WEB-1", *keys) == [
        *(
            "zoe-park",
            "raj-mehta",
            "urgent",
            ["web", "money"],
            "2026-03-15",
            "2026-02-03T08:05:00Z",
            "1-0",
            "Epic",
            None,
        )
    ]
    assert ws.get("WEB-1")["description"] == "## Goal\n1. pay, **fast**\n```sql\nselect *a* from t\n```"
    first, second = remarks(ws, "WEB-1")
    assert first == ("raj-mehta", "2026-02-04T12:30", "Yes; see [spec](https://example.com/s)")
    assert (second[0].endswith("@jira"), second[2]) == (True, "Agreed")
    keys = ("closed", "source_status", "story_points", "priority")
    assert front(ws, "WEB-2", *keys) == ["2026-02-20T15:30:00Z", "Shipped it", "5", "low"]
    keys = ("parent", "related", "source_parent", "blocked_by", "source_blocked_by", "handed_off_by")
    assert front(ws, "WEB-3", *keys) == ["WEB-1", ["WEB-2"], "SHOP-2", ["WEB-2"], ["OPS-9"], None]
    assert [item["ref"] for item in ws.json("search", "SHOP-3")["items"]] == ["WEB-3"]


def test_linear_comes_over(ws):
    assert imports(ws, "linear", samples.LINEAR)["members"] == ["kim"]
    keys = ("created_by", "assignee", "labels", "due", "milestone", "related", "estimate", "project")
    assert front(ws, "WEB-1", *keys) == ["ana", "kim", ["Bug", "API"], "2026-03-15", "beta", ["WEB-3"], "3", "Mobile"]
    assert ws.get("WEB-1")["description"] == "- first"
    assert front(ws, "WEB-2", "status", "priority", "parent", "blocked_by") == [
        "backlog",
        None,
        "WEB-1",
        ["WEB-3", "WEB-4"],
    ]
    assert front(ws, "WEB-3", "status", "closed") == ["done", "2026-02-20T16:30:00Z"]
    assert front(ws, "WEB-4", "status", "duplicate_of") == ["done", "WEB-3"]


def test_beads_comes_over_and_names_its_broken_lines(ws):
    newer = {"id": "bd-b2", "title": "Queue", "status": "open", "updated_at": "2026-03-01T00:00:00Z"}
    odd = ['{"id": "bd-c', '{"id": "bd-d", "title": ["x"]}', '{"id": "bd-e", "status": "tombstone"}', json.dumps(newer)]
    tally = imports(ws, "beads", samples.BEADS + "\n".join(odd))

    assert [note["record"] for note in tally["skipped"]] == ["line 4", "line 5", "bd-e", "bd-b2"]
    keys = ("status", "priority", "assignee", "created", "issue_type", "metadata")
    assert front(ws, "WEB-1", *keys) == [
        "in-progress",
        "urgent",
        "kim",
        "2026-02-03T17:05:00Z",
        "epic",
        '{"a: b": [1]}',
    ]
    assert ws.get("WEB-1")["description"] == "Why\n\n## Design\n\nHow"
    assert remarks(ws, "WEB-1") == [("raj", "2026-02-04T10:00", "Go")]
    assert front(ws, "WEB-2", "parent", "blocked_by", "related") == ["WEB-1", ["WEB-3"], ["WEB-3"]]
    assert ws.get("WEB-3")["status"] == "todo"


def test_trello_comes_over_and_says_what_its_export_lacks(ws):
    tally = imports(ws, "trello", samples.TRELLO)
    keys = ("status", "assignee", "also_assigned", "labels", "due", "created", "size", "source")
    assert front(ws, "WEB-1", *keys) == [
        *("in-progress", "kiml", ["Raj Mehta"], ["web", "green"], "2026-03-15", "2026-02-03T09:05:00Z", "Large"),
        "trello:Launch#aB3dE",
    ]
    assert ws.get("WEB-1")["description"] == "Make it\n\n## Steps\n\n- [x] a\n- [ ] b"
    assert [body for _, _, body in remarks(ws, "WEB-1")] == ["Sooner", "Later"]
    assert front(ws, "WEB-2", "status", "archived_from") == ["done", "Someday"]
    assert "leaves out 1 of its comments" in tally["notes"][0]["reason"]


@pytest.mark.parametrize(
    ("kind", "data", "cause"),
    [
        ("backlog", "text", "not a readable zip"),
        ("backlog", zipped({"a.md": "x"}), "no Backlog.md project"),
        ("backlog", zipped({"tasks/a.md": " " * 20_000}), "larger than the limit"),
        ("csv", "Title\n" + "x" * 20_000, "larger than the limit"),
        ("beads", samples.TRELLO, "not Beads' export"),
        ("trello", samples.BEADS, "not a Trello board's JSON export: it is not JSON"),
        ("trello", "{}", "it has no 'cards'"),
        ("jira", samples.LINEAR, "no column is headed Summary"),
        ("csv", samples.SHEET.encode("cp1252"), r"not UTF-8 text \(line 4\)"),
        ("csv", 'Title\nOne\n"Two\nThree', "line 3 opens a quote"),
        ("csv", " ", "nothing to import"),
    ],
    ids=lambda value: str(value)[:12] if isinstance(value, str) else "bytes",
)
def test_a_source_that_cannot_be_read_is_refused_with_the_cause(ws, monkeypatch, kind, data, cause):
    monkeypatch.setattr(input_limits, "IMPORT_BYTES", 10_000)
    with pytest.raises(Invalid, match=cause):
        imports(ws, kind, data)


def test_an_export_of_fewer_columns_or_rows_clears_nothing_that_it_leaves_out(ws):
    imports(ws, "jira", samples.JIRA)
    before = ws.head
    assert (
        imports(ws, "jira", "Summary,Issue key\nCheckout,SHOP-1\nCart page,SHOP-2\nCard form,SHOP-3")["unchanged"] == 3
    )
    imports(ws, "jira", "Summary,Issue key,Parent,Priority\nCard form,SHOP-3,102,\n")
    assert front(ws, "WEB-3", "parent", "related", "priority") == ["WEB-1", ["WEB-2"], None]
    imports(ws, "jira", samples.JIRA)
    assert ws.git("diff", before, "--", "boards") == ""


def test_jira_links_the_files_that_a_text_shows_and_makes_no_member_of_an_account_id(ws):
    day, account = "04/Feb/26 1:30 PM", "ug:aaaaaaaa-0000-4000-8000-000000000001"
    table = "Summary,Issue key,Description,Attachment,Comment\n"
    table += "A,X-1,Hi[~kim]see! !a b.png|width=9! !c.png!,"
    table += f"{day};{account};a b.png;https://example.com/1,{day};{account};[^a b.png]"
    assert imports(ws, "jira", table)["members"] == []
    assert ws.get("WEB-1")["description"] == "Hi kim see! [a b.png](https://example.com/1) !c.png!"
    assert remarks(ws, "WEB-1")[0][2] == "[a b.png](https://example.com/1)"


def test_what_linear_archived_is_done_and_trello_cards_keep_their_order(ws):
    imports(ws, "linear", "ID,Title,Status,Archived\nENG-1,Old,Todo,2026-02-03T09:05:00.000Z\n")
    assert front(ws, "WEB-1", "status", "archived_from") == ["done", "Todo"]
    cards = [{"id": name, "name": name, "idShort": n, "pos": -n} for n, name in enumerate(("Below", "Top"))]
    imports(ws, "trello", json.dumps({"cards": cards}))
    assert [ws.get(ref)["title"] for ref in ("WEB-2", "WEB-3")] == ["Top", "Below"]
