"""The order of the last column."""

from mustered.store.git import column_moves
from mustered.store.index import lists
from mustered.store.session import DAEMON, Session


def done(ws, limit):
    def look(session):
        view, board = session.view, session.view.board("WEB")
        ages = column_moves.latest(session.workspace.git_dir, view.head)
        return [item.ref for item in lists.latest_first(view, lists.within(board, board.done), ages, limit)]

    return Session.run(ws.workspace, DAEMON, look)


def test_closings_on_merged_branches_go_by_their_time_and_the_earliest_by_number(ws, monkeypatch):
    refs = [ws.new() for _ in range(5)]
    ws.move("WEB-5", "done"), ws.move("WEB-4", "done")
    ws.git("branch", "side")
    for branch, ref in (("side", "WEB-2"), ("main", "WEB-3"), ("side", "WEB-1")):
        ws.git("switch", branch), ws.wait(minutes=1), ws.move(ref, "done")
    ws.git("switch", "main"), ws.git("merge", "--no-edit", "side")
    assert done(ws, 9) == ["WEB-1", "WEB-3", "WEB-2", "WEB-4", "WEB-5"]

    monkeypatch.setattr(column_moves, "_DEPTHS", (2, 4))
    for limit in range(1, len(refs) + 1):
        assert done(ws, limit) == ["WEB-1", "WEB-3", "WEB-2", "WEB-5", "WEB-4"][:limit]


def test_an_item_that_moved_in_several_stretches_shows_once(ws, monkeypatch):
    monkeypatch.setattr(column_moves, "_DEPTHS", (1, 2, 3, 4, 5))
    first, second = ws.new(), ws.new()
    for ref, status in ((first, "done"), (second, "done"), (first, "todo"), (first, "done")):
        ws.move(ref, status)
    assert done(ws, 9) == [first, second]
