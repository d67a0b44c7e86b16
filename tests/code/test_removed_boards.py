"""What the state holds for a board stays with that board, and never passes to another with its key."""

import pytest

from mustered.model.connections import Connector
from mustered.model.errors import NotFound
from mustered.store.state import slots, state
from mustered.store.state.issue_syncs import PAIRINGS, Pairing
from mustered.store.state.records import CONNECTORS


@pytest.fixture
def ops(project):
    """A board with a repository and its token, an issue sync, a connector and a slot."""
    ws = project.ws
    ws.do("create_board", key="OPS"), ws.tick()
    ws.do("set_repository", board="OPS", url=str(project.origin.path))
    with state.opened(ws.workspace) as db:
        PAIRINGS.put(db, "OPS", Pairing("OPS", "acme/ops", 1, "2020-01-01T00:00:00Z", ws.head))
        CONNECTORS.put(db, "pager", Connector("pager", "https://pager.example", "OPS", None, None, False, ()), "key")
        slots.record(db, "recurring:OPS/report", slots.Slot("2020-01-01T00:00:00Z", slots.Outcome.FIRED))
    return ws


def held(ws):
    lists = ("list_repositories", "list_issue_syncs", "list_connectors")
    found = [any(each["board"] == "OPS" for each in ws.do(name)["items"]) for name in lists]
    with state.opened(ws.workspace) as db:
        return {*found, bool(slots.recent(db, "recurring:OPS/report"))}


def remove(ws, by_hand):
    if by_hand:
        ws.git("rm", "-rq", "boards/OPS"), ws.commit()
    else:
        ws.do("remove_board", board="OPS")


@pytest.mark.parametrize("with_a_pass", [True, False])
@pytest.mark.parametrize("by_hand", [True, False])
def test_a_new_board_with_a_removed_boards_key_starts_clean(ops, by_hand, with_a_pass):
    text = (ops.path / "boards/OPS/board.md").read_text()
    remove(ops, by_hand)
    if with_a_pass:
        ops.tick()
    if by_hand:
        ops.write("boards/OPS/board.md", text), ops.commit()
    else:
        ops.do("create_board", key="OPS")
    with pytest.raises(NotFound, match="OPS has no repository"):
        ops.do("fetch_repository", board="OPS")
    assert held(ops) == {False}
    assert [each["board"] for each in ops.do("list_repositories")["items"]] == ["WEB"]
    assert ["is a new board" in text for text in ops.alerts()] == [True]


@pytest.mark.parametrize(("way", "with_a_pass"), [("undo", True), ("revert", False), ("reset", True)])
def test_undoing_the_removal_brings_everything_back(ops, way, with_a_pass):
    remove(ops, by_hand=way == "revert")
    if with_a_pass:
        ops.tick()
    if way == "undo":
        ops.do("undo")
    else:
        ops.git(*(("revert", "--no-edit", "HEAD") if way == "revert" else ("reset", "--hard", "HEAD~")))
    ops.tick()
    assert (held(ops), ops.alerts()) == ({True}, [])


def test_a_board_that_comes_back_with_its_items_is_the_same_board(ops):
    ops.new(board="OPS"), remove(ops, by_hand=True)
    ops.git("checkout", "HEAD~", "--", "boards/OPS"), ops.commit("Oops")
    assert held(ops) == {True}


def test_what_the_new_board_is_given_stays_through_a_pass_and_a_rebase(ops, project):
    start = ops.head
    remove(ops, by_hand=False), ops.do("create_board", key="OPS")
    ops.do("set_repository", board="OPS", url=str(project.origin.path), development="ops")
    ops.git("rebase", "-q", "--force-rebase", start, env={"GIT_COMMITTER_NAME": "Someone else"}), ops.tick()
    assert {each["board"]: each["development"] for each in ops.do("list_repositories")["items"]}["OPS"] == "ops"


@pytest.mark.parametrize("is_replaced", [True, False])
def test_a_board_that_the_first_release_attached(ops, is_replaced):
    with state.opened(ops.workspace) as db:
        db.execute("DELETE FROM meta WHERE key = 'boards checked'")
    if is_replaced:
        remove(ops, by_hand=False), ops.do("create_board", key="OPS")
    assert held(ops) == {not is_replaced}


def test_a_new_board_does_not_join_the_removed_ones_release(project):
    ws = project.ws
    project.push_by_hand("develop", "a.py", "a\n")
    first = ws.do("open_release", ref=ws.new())
    ws.git("rm", "-rq", "boards/WEB"), ws.commit(), ws.do("create_board", key="WEB")
    ws.do("set_repository", board="WEB", url=str(project.origin.path), development="develop")
    assert ws.do("open_release", ref=ws.new())["number"] != first["number"]


def test_a_board_that_the_first_release_attached_after_its_last_pass_keeps_its_repository(project):
    ws = project.ws
    ws.do("create_board", key="OPS"), ws.do("set_repository", board="OPS", url=str(project.origin.path))
    with state.opened(ws.workspace) as db:
        db.execute("DELETE FROM meta WHERE key = 'boards checked'")
    assert [each["board"] for each in ws.do("list_repositories")["items"]] == ["OPS", "WEB"]


def test_a_new_board_imports_what_the_removed_one_had_imported(ops, tmp_path):
    (table := tmp_path / "items.csv").write_text("ID,Title\n1,Page someone\n")
    for _ in range(2):
        ops.cli("import", "csv", str(table), "--board", "OPS")
        [ref] = ops.refs(board="OPS")
        ops.do("delete_item", ref=ref), remove(ops, by_hand=False), ops.do("create_board", key="OPS")
