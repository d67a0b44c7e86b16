"""A rename never changes what a column means."""

from itertools import permutations

import pytest

from mustered.files import layouts
from mustered.files.document import Document
from mustered.files.organization import read_board
from tests.support.imports import imports

BOARD = "boards/WEB/board.md"
STAGES = {"backlog": "backlog", "todo": "queued", "in-progress": "working", "review": "queued", "done": "done"}


def board_of(columns):
    return read_board("WEB", Document.parse(f"---\ncolumns: [{columns}]\n---\n".encode(), layouts.BOARD))


def stages(ws):
    return {column["id"]: column["stage"] for column in ws.do("get_board")["columns"]}


@pytest.fixture(params=["by action", "by hand"])
def rename(request, led):
    def by_action(old, new):
        led.do("update_column", column=old, name=new)

    def by_hand(old, new):
        led.replace(BOARD, f"name: {old}\n", f"name: {new}\n"), led.commit(), led.tick()

    return by_action if request.param == "by action" else by_hand


def test_the_standard_columns_mean_the_same_under_each_others_names():
    for names in permutations(["Backlog", "Todo", "Doing", "Review", "Done"]):
        board = board_of(", ".join(f"{{id: {each}, name: {name}}}" for each, name in zip(STAGES, names, strict=True)))
        assert {column.id: board.stage(column) for column in board.columns} == STAGES
        assert (board.start.id, board.working.id) == ("todo", "in-progress")


def test_new_issues_are_routed_after_todo_took_the_name_of_backlog(led, rename):
    rename("Backlog", "Icebox"), rename("Todo", "Backlog")
    ref, parked = led.new(), led.new(status="Icebox", assignee="dev")
    assert (stages(led), led.get(ref)["status"], led.queued()) == (STAGES, "todo", [("pm", ref)])
    assert "it is in Icebox" in led.why(parked)
    led.do("delete_item", ref=parked), led.do("remove_column", column="Icebox")
    assert (stages(led)["todo"], led.get(led.new())["assignee"]) == ("queued", "pm")


def test_a_column_of_ones_own_neither_gains_nor_loses_a_meaning(led, rename):
    led.do("add_column", name="Design", before="todo"), rename("Backlog", "Icebox"), rename("Todo", "Ready")
    led.do("add_column", name="Backlog"), led.tick()
    meant = STAGES | {"design": "queued", "backlog-2": "backlog"}
    for old, new in (("Backlog", "Later"), ("Design", "Todo"), ("Todo", "WIP"), ("WIP", "Backlog")):
        rename(old, new)
        assert (stages(led), led.get(led.new())["status"]) == (meant, "todo")


def test_what_names_a_column_by_its_old_name_stays_in_it(led, rename):
    rename("Todo", "Ready")
    parked, ready = led.new(), led.new()
    led.hand_edit(parked, status="Backlog"), led.hand_edit(ready, status="Ready")
    task = led.write("boards/WEB/recurring/a.md", "---\ntitle: A\nschedule: daily at 09:00\nstatus: Ready\n---\n")
    led.commit(), led.tick(), rename("Backlog", "Icebox"), rename("Ready", "Backlog")
    assert ([led.get(ref)["status"] for ref in (parked, ready)], led.problems()) == (["backlog", "todo"], [])
    assert "status: todo" in task.read_text()


def test_a_column_that_is_only_a_name_keeps_its_meaning_too(led):
    led.write(BOARD, "---\ncolumns: [Backlog, Todo, Done]\n---\n"), led.commit()
    ref = led.new(status="backlog", assignee="dev")
    led.tick(), led.replace(BOARD, "Backlog", "Icebox"), led.commit()
    assert (led.queued(), led.get(ref)["status"], led.get(ref)["state"]) == ([], "icebox", "backlog")


def test_a_meaning_can_be_changed_on_purpose_and_the_timeline_says_so(led):
    led.replace(BOARD, "name: In progress\n", "name: In progress\n    means: backlog\n"), led.commit(), led.tick()
    assert stages(led)["in-progress"] == "backlog"
    assert led.story()[-1] == "ana: WEB column In progress, means: working → backlog"
    led.replace(BOARD, "means: backlog", "means: baklog"), led.commit()
    assert [(p["line"], p["message"]) for p in led.problems()] == [(16, "a column cannot mean “baklog”")]


@pytest.mark.parametrize(
    ("columns", "meant", "start"),
    [
        ("{id: backlog, name: Icebox}, {id: later, name: Backlog}, Todo", ["backlog", "backlog", "queued"], "todo"),
        ("{id: todo, name: Backlog}, Next, {id: build, name: Doing}", ["backlog", "queued", "working"], "next"),
        ("Design, {id: next, name: To do}, {id: wip, name: Build}", ["queued", "queued", "working"], "next"),
    ],
)
def test_a_board_from_the_first_release_keeps_the_meanings_that_its_names_gave(columns, meant, start):
    board = board_of(f"{columns}, Done")
    assert ([board.stage(column) for column in board.columns[:-1]], board.start.id) == (meant, start)


def test_imports_and_insights_go_by_meaning(led, rename):
    rename("Backlog", "Icebox"), rename("Todo", "Backlog"), rename("In progress", "Todo")
    imports(led, "csv", "Title,Status\nA,Backlog\nB,Todo\nC,In Progress\n")
    assert [led.get(ref)["status"] for ref in led.refs()] == ["backlog", "todo", "in-progress"]
    led.new(), led.new(status="in-progress")
    assert sorted(item["ref"] for item in led.do("get_insights")["ageing"]) == ["WEB-3", "WEB-5"]
