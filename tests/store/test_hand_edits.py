"""Files that people edit by hand, well or badly."""

import shutil

import pytest

from mustered.model.errors import Invalid, Refused
from mustered.store.index import index


def test_a_label_added_to_a_file_with_its_own_layout_is_a_one_line_diff(ws):
    ref = ws.new("Login", status="backlog")
    own = (
        "---\r\n# mine\r\nStatus: Backlog\r\ntitle: Fix: login\r\nsprint: 07 # note\r\nlabels: a, b\r\n---\r\nBody\r\n"
    )
    ws.file(ref).write_bytes(b"\xef\xbb\xbf" + own.encode())
    ws.commit()
    ws.update(ref, add_labels=["c"])
    assert ws.last_diff() == ["-labels: a, b\r", "+labels: a, b, c\r"]


@pytest.mark.parametrize("title", ["2027-01-15", "404", "true", "Fix: login fails", "Fix bug #12 now"])
def test_a_typed_title_stays_that_text_in_list_search_and_after_an_edit(ws, title):
    ref = ws.new()
    ws.hand_edit(ref, title=title)
    assert [item["title"] for item in ws.do("list_items")["items"]] == [title]
    assert [item["ref"] for item in ws.do("search", query=f'title:"{title}"')["items"]] == [ref]
    assert ws.update(ref, priority="high")["title"] == title


def test_values_mean_what_they_look_like(ws):
    first, second = ws.new(), ws.new()
    ws.hand_edit(second, status="In Progress", assignee="@Ana", blocked_by="web-1", priority="P1", due="2027/1/5")
    item = ws.get(second)
    assert [item[key] for key in ("status", "assignee", "blocked_by", "priority", "due")] == [
        *("in-progress", "ana", [first], "high", "2027-01-05")
    ]
    assert ws.problems() == []


@pytest.mark.parametrize("damage", ["[a, b", "[]\n<<<<<<< HEAD\nx: 1\n=======\nx: 2\n>>>>>>> other"])
def test_a_broken_file_is_named_everywhere_and_its_item_stays(ws, damage, tmp_path):
    good, bad = ws.new("Good"), ws.new("Bad", priority="high")
    ws.hand_edit(bad, labels=damage)
    for clone in (ws, ws.clone(tmp_path / "fresh")):
        page = clone.do("list_items")
        assert [(item["ref"], item["title"], item["priority"]) for item in page["items"]] == [
            (good, "Good", None),
            (bad, "Bad", "high"),
        ]
        (problem,) = page["problems"]
        assert (problem["path"], problem["line"]) == (clone.get(bad)["path"], 12 + ("<" in damage))
    assert f"{problem['path']}:{problem['line']}:" in ws.cli("check", code=1).stdout
    assert problem["path"] in ws.cli("list").stderr
    assert ws.get(bad)["problems"] == ws.do("search", query="good")["problems"] == [problem]
    assert ws.new() == "WEB-3"


def test_a_broken_file_is_never_rewritten_but_takes_comments(ws):
    ref = ws.new()
    ws.hand_edit(ref, labels="[a")
    with pytest.raises(Refused, match="broken YAML"):
        ws.move(ref, "done")
    assert len(ws.say(ref)["comments"]) == 1


def test_a_file_that_was_never_readable_keeps_its_number(ws):
    ws.write("boards/WEB/items/0000/WEB-7-odd-one.abc234.md", "---\ntitle: x\nlabels: [\n---\n")
    ws.write("boards/WEB/WEB-9-draft.md", "---\nlabels: [\n---\n")
    ws.commit()
    ws.tick()
    assert ws.get("WEB-7")["title"] == "Odd one"
    assert len(ws.problems()) == 2
    assert [ws.new(), ws.new()] == ["WEB-8", "WEB-10"]


@pytest.mark.parametrize(("old", "new"), [("status:", "stauts:"), ("---\ntitle", "title")])
def test_a_typo_in_a_required_key_does_not_reopen_an_item(led, old, new):
    ref = led.new(status="done")
    led.replace(led.file(ref), old, new)
    head = led.commit()
    assert led.queued() == []
    assert (led.get(ref)["state"], led.head, len(led.problems())) == ("done", head, 1)


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("members/dev.md", "frontend]", "frontend"),
        ("members/dev.md", "role: agent", "role: agnet"),
        ("members/dev.md", "id:", "idd:"),
        ("members/dev.md", "skills:", "skils:"),
        ("boards/WEB/board.md", "handoff:", "handof:"),
        ("boards/WEB/board.md", "  - id: done\n    name: Done\n", ""),
        ("boards/WEB/board.md", "columns:", "colums:"),
        ("boards/WEB/board.md", "    name: Todo", " name: [Todo"),
        ("mustered.yml", "quiet_period: 0", "quiet_period: soon"),
    ],
)
def test_a_typo_in_a_member_or_board_changes_nothing(led, path, old, new):
    ref = led.new(skill="db", status="in-progress")
    member_id = led.do("get_member", handle="dev")["id"]
    led.replace(path, old, new)
    head = led.commit()
    led.tick()
    assert led.head == head
    assert (led.get(ref)["assignee"], led.get(ref)["state"]) == ("dev", "working")
    assert led.do("get_member", handle="me", caller={"member_id": member_id})["role"] == "agent"
    assert [problem["path"] for problem in led.problems()] == [path]


def test_a_mistyped_status_or_assignee_is_a_problem_that_suggests_the_near_match(led):
    ref = led.new()
    head = led.hand_edit(ref, status="reveiw", assignee="laed")
    led.tick()
    assert [(p["line"], p["fix"].split("?")[0]) for p in led.problems()] == [
        (4, "did you mean Review"),
        (6, "did you mean lead"),
    ]
    assert (led.head, led.refs()) == (head, [ref])
    led.update(ref, status="todo", assignee="dev")
    assert led.problems() == []


def test_the_same_typos_through_the_cli_are_refused_with_the_choices(ws):
    ref = ws.new()
    assert "Backlog, Todo, In progress, Review, Done" in ws.cli("move", ref, "reveiw", code=1).stderr
    assert "ana, dev, lead, pm, qa" in ws.cli("edit", ref, "--assignee", "laed", code=1).stderr


def test_a_bad_priority_or_date_is_a_problem_and_the_rest_of_the_item_stands(ws):
    ref = ws.new()
    ws.hand_edit(ref, priority="hihg", due="01/02/2027", title="Still here")
    assert [p["message"] for p in ws.problems()] == ["“hihg” is not a priority", "“01/02/2027” is not a date"]
    assert ws.move(ref, "in-progress")["title"] == "Still here"


def test_titles_in_other_scripts_make_two_files_and_are_searchable(ws):
    refs = {title: ws.new(title) for title in ("登录失败", "Ошибка входа")}
    for title, ref in refs.items():
        assert ws.get(ref)["path"].isascii()
        assert f"title: {title}\n" in ws.file(ref).read_text()
        assert [item["ref"] for item in ws.do("search", query=title.lower())["items"]] == [ref]


def test_a_symbolic_link_is_never_followed(ws, tmp_path):
    (tmp_path / "secret.md").write_text("# hunter2\n")
    (ws.path / "boards/WEB/link.md").symlink_to(tmp_path / "secret.md")
    ws.commit()
    ws.tick()
    assert ws.refs() == []
    assert "symbolic link" in ws.problems()[0]["message"]


def test_input_past_a_limit_is_refused_and_commits_nothing(ws):
    ref = ws.new()
    head = ws.head
    for fields, cause in [
        ({"description": "x" * (2**20 + 1)}, "1 MiB"),
        ({"title": "x" * 301}, "300 characters"),
        ({"labels": [f"label-{n:050}" for n in range(1500)]}, "64 KiB"),
        ({"title": "a\0b"}, "NUL"),
        ({"title": "a\udcffb"}, "Unicode"),
    ]:
        with pytest.raises(Invalid, match=cause):
            ws.update(ref, **fields)
    assert ws.head == head


def test_an_oversized_attachment_is_a_problem(ws):
    ws.write(ws.file(ws.new()).with_suffix("") / "dump.bin", bytes(10 * 2**20 + 1))
    ws.commit()
    assert "10 MiB" in ws.problems()[0]["message"]


def test_a_hand_made_cycle_is_reported_with_its_path_until_it_is_broken(ws):
    first, second = ws.new(), ws.new(blocked_by=["WEB-1"])
    ws.hand_edit(first, blocked_by=f"[{second}]")
    assert "WEB-1 → WEB-2 → WEB-1" in ws.problems()[0]["message"]
    ws.do("unlink_items", ref=first, blocked_by=[second])
    assert ws.problems() == []


@pytest.mark.parametrize(
    "damage", [shutil.rmtree, lambda folder: [f.write_bytes(b"junk" * 999) for f in folder.iterdir()]]
)
def test_a_lost_or_corrupt_index_is_rebuilt(ws, damage):
    ws.say(ws.new())
    before = ws.do("list_items"), ws.events()
    damage(index.folder(ws.workspace))
    assert (ws.do("list_items"), ws.events()) == before


def test_a_newer_format_is_refused_with_the_fix(ws):
    ws.replace("mustered.yml", "format: 1", "format: 2")
    ws.commit()
    assert "upgrade Mustered" in ws.cli("new", "x", code=1).stderr


def test_a_broken_file_keeps_its_last_readable_version_when_moved(ws):
    ref = ws.new("Kept")
    ws.hand_edit(ref, labels="[")
    ws.git("mv", str(ws.file(ref)), "boards/WEB/"), ws.commit()
    assert (ws.get(ref)["title"], ws.get(ref)["assignee"]) == ("Kept", "pm")
