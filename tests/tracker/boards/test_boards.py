"""Boards, columns, values and guidelines."""

import pytest

from mustered.model.errors import Invalid, NotFound, Refused


def names(board):
    return [column["name"] for column in board["columns"]]


def test_every_new_board_starts_the_same_way_and_numbers_for_itself(ws):
    ws.new()
    ws.do("create_board", key="ops", name="Operations")
    web, ops = ws.do("get_board", board="WEB"), ws.do("get_board", board="OPS")
    assert ([c | {"count": 0} for c in web["columns"]], web["guidelines"]) == (ops["columns"], ops["guidelines"])
    assert ws.new(board="ops") == "OPS-1"


def test_only_an_empty_board_is_removed(ws):
    ref = ws.new()
    with pytest.raises(Refused, match="still has"):
        ws.do("remove_board", board="WEB")
    ws.do("delete_item", ref=ref)
    ws.do("remove_board", board="WEB")
    ws.do("create_board", key="WEB")
    assert ws.new() == "WEB-2"


def test_a_new_column_goes_before_the_last(ws):
    assert names(ws.do("add_column", name="Staging"))[-2:] == ["Staging", "Done"]
    assert names(ws.do("add_column", name="Ideas", before="backlog"))[0] == "Ideas"
    with pytest.raises(Refused, match="already"):
        ws.do("add_column", name="STAGING")


def test_renaming_a_column_keeps_its_items_and_its_meaning_and_touches_one_line(ws):
    ref = ws.new(status="in-progress")
    ws.do("update_column", column="In progress", name="Building")
    assert ws.last_diff() == ["-    name: In progress", "+    name: Building"]
    assert (ws.refs(status="Building"), ws.get(ref)["state"]) == ([ref], "working")


def test_columns_are_reordered(ws):
    board = ws.do("update_column", column="review", after="backlog")
    assert names(board) == ["Backlog", "Review", "Todo", "In progress", "Done"]


def test_the_last_column_means_done_whatever_its_name(ws):
    ws.do("add_column", name="Shipped", after="done")
    assert [ws.get(ws.new(status=status))["state"] for status in ("done", "shipped")] == ["ready", "done"]


def test_changing_which_column_is_last_never_closes_or_reopens_items(ws):
    ws.new(status="review")
    with pytest.raises(Refused, match="would close"):
        ws.do("remove_column", column="done")
    ws.new(status="done")
    with pytest.raises(Refused, match="would reopen"):
        ws.do("add_column", name="Shipped", after="done")


def test_removing_a_column_needs_a_place_for_its_items(ws):
    ref = ws.new(skill="db")
    ws.move(ref, "review")
    with pytest.raises(Refused, match="holds 1"):
        ws.do("remove_column", column="review")
    assert "Review" not in names(ws.do("remove_column", column="review", move_to="todo"))
    assert (ws.get(ref)["status"], ws.get(ref)["assignee"]) == ("todo", "dev")


@pytest.mark.parametrize("name", ["In Progress", "Doing", "WIP", "Working"])
def test_each_name_for_in_progress_is_where_started_work_goes(ws, name):
    ws.write("boards/WEB/board.md", f"---\ncolumns: [Open, {name}, Closed]\n---\n")
    ws.commit()
    item = ws.do("claim", by="dev", ref=ws.new())
    assert (item["state"], ws.refs(status=name)) == ("working", [item["ref"]])


def test_a_columns_new_default_skill_routes_what_waits_there(ws):
    ref = ws.new(status="in-progress")
    ws.do("update_column", column="in-progress", skill="qa")
    assert ws.get(ref)["assignee"] == "qa"


def test_any_member_sets_and_deletes_values_and_they_stay_text(ws):
    values = {"staging_url": "https://a.example/#x", "Colour": "#fff", "zip": "0012", "note": "two\nlines: here"}
    for key, value in values.items():
        ws.do("set_value", by="dev", key=key, value=value)
    assert ws.do("get_board")["values"] == values
    for key in values:
        ws.do("delete_value", by="qa", key=key)
    with pytest.raises(NotFound):
        ws.do("get_value", key="zip")
    with pytest.raises(Invalid):
        ws.do("set_value", key="a: b", value="c")
    assert ws.problems() == []


def test_guidelines_playbooks_and_settings_are_edited(ws):
    ws.do("set_guidelines", scope="web", text="Ship on Fridays.")
    ws.do("set_playbook", skill="Design", text="Sketch first.")
    assert (ws.path / "guidelines/WEB.md").read_text() == "Ship on Fridays.\n"
    assert ws.do("get_playbook", skill="design")["text"] == "Sketch first."
    assert ws.do("update_settings", timezone="asia/kolkata", quiet_period=0)["quiet_period"] == 0
    assert ws.do("get_settings")["timezone"] == "Asia/Kolkata"
    with pytest.raises(Invalid, match="not a time zone"):
        ws.do("update_settings", timezone="Mars/Olympus")
    with pytest.raises(Invalid):
        ws.do("set_playbook", skill="../members/ana", text="x")


def test_none_typed_by_hand_names_no_skill_login_or_agent(ws):
    ws.replace("boards/WEB/board.md", "name: In progress", "name: In progress\n    skill: none\n    handoff: None")
    ws.replace("members/ana.md", "github:", "github: none")
    ws.write("mustered.yml", (ws.path / "mustered.yml").read_text() + "chat_agent: none\n")
    ws.write("routines/digest.md", "---\nagent: pm\nschedule: none\ntimezone: none\nskill: none\n---\nSum up.\n")
    ws.commit()
    column, routine = ws.do("get_board")["columns"][2], ws.do("list_routines")["items"]
    assert (column["name"], column["skill"], column["handoff"]) == ("In progress", None, None)
    assert (ws.do("get_member", handle="ana")["github"], ws.do("get_settings")["chat_agent"]) == (None, None)
    assert [(each["skill"], each["when"], each["problem"]) for each in routine] == [(None, "only when asked", None)]


@pytest.mark.parametrize(
    ("command", "path"),
    [(("skill", "edit", "design"), "skills/design.md"), (("guidelines", "edit", "WEB"), "guidelines/WEB.md")],
)
def test_a_change_made_while_the_editor_is_open_is_kept(ws, monkeypatch, command, path):
    ws.write(path, "One\n\nTwo\n\nThree\n"), ws.commit()
    meanwhile = f"cd {ws.path} && git commit -qam Meanwhile"
    ws.replace(path, "Three", "Theirs")
    monkeypatch.setenv("VISUAL", f"""sh -c '({meanwhile}) && printf "Ours\\n\\nTwo\\n\\nThree\\n" > "$0"'""")
    ws.cli(*command, "--editor")
    assert (ws.path / path).read_text() == "Ours\n\nTwo\n\nTheirs\n"
