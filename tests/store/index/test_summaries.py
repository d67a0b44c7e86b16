"""The index's summaries are never out of date. `SUMMARIES=200` is the long form."""

import os
from contextlib import suppress
from random import Random

import pytest

from mustered.model.errors import MusteredError
from mustered.store.conditions import Condition
from mustered.store.index import lists
from mustered.store.index.lists import Order
from mustered.store.index.summaries import summary
from mustered.store.session import DAEMON, Session

COLUMNS = ("backlog", "todo", "in-progress", "review", "done")
ONCE_FAILED = (41,)


def kept_and_true(session):
    view = session.view
    items = lists.page(view, Condition(), Order.PLAN, 0)
    return lists.summaries(view, Condition(), Order.PLAN, 0), [summary(view, item) for item in items]


def changes(ws, random, one, other):
    """Each touches a file that some other item's summary depends on."""
    pick, file = random.choice, ws.path / one.path
    fields = {"status": pick(COLUMNS[:3]), "skill": pick((None, "db")), "milestone": pick((None, "First"))}

    def by_hand(edit):
        return lambda: (edit(), ws.git("add", "-A"), ws.git("commit", "--allow-empty", "-qm", "Edit"))

    def toggle(path, text):
        return by_hand(lambda: (ws.path / path).unlink() if (ws.path / path).exists() else ws.write(path, text))

    return [
        lambda: ws.new(**fields),
        lambda: ws.new(parent=one.name, **fields),
        lambda: ws.do("link_items", ref=one.name, blocked_by=[other.name]),
        lambda: ws.move(one.name, pick(COLUMNS)),
        lambda: ws.update(one.name, parent=pick((other.name, "none")), milestone=pick(("First", "none"))),
        lambda: ws.say(one.name),
        lambda: ws.do("ask", by="dev", ref=one.name, question="Why?"),
        lambda: ws.do("delete_item", ref=one.name),
        lambda: ws.do("update_column", column=pick(COLUMNS[:3]), skill=pick(("db", "none"))),
        lambda: ws.do("repair"),
        lambda: ws.git("reset", "-q", "--hard", "HEAD~"),
        toggle("members/cy.md", "---\nid: cy0000000000\nrole: member\nskills: [db]\n---\n"),
        toggle("boards/WEB/milestones/next.md", "---\ntitle: Second\n---\n"),
        by_hand(lambda: ws.type(one.name, milestone="second")),
        by_hand(lambda: ws.type(one.name, **{pick(("parent", "blocked_by")): other.ref})),
        by_hand(lambda: ws.type(one.name, assignee="", skill="db", status=pick((*COLUMNS, "lost")))),
        by_hand(lambda: ws.type(one.name, labels="[")),
        by_hand(lambda: ws.write(f"boards/WEB/items/0000/{one.ref}-rival.zzzzzz.md", file.read_text())),
        by_hand(lambda: file.rename(file.with_name(file.name.replace(one.ref, f"{one.ref}0", 1)))),
        by_hand(file.unlink),
    ]


@pytest.mark.parametrize("seed", sorted({*range(int(os.environ.get("SUMMARIES", 1))), *ONCE_FAILED}))
def test_a_kept_summary_is_what_the_files_say_after_any_change(ws, seed, kept_connections):
    random = Random(seed)
    ws.do("create_milestone", title="First")
    for step in range(50):
        kept, true = Session.run(ws.workspace, DAEMON, kept_and_true)
        assert kept == true, (step, ws.git("show"))
        if len(kept) < 4:
            ws.new()
            continue
        with suppress(MusteredError):
            random.choice(changes(ws, random, *random.sample(kept, 2)))()


def test_a_task_on_another_board_than_its_issue_follows_its_own_boards_milestones(ws):
    ws.do("create_milestone", title="First")
    issue = ws.new(milestone="First")
    ws.do("create_board", key="OPS", name="Ops")
    ws.hand_edit(ws.new(board="OPS"), parent=issue)
    assert ws.do("list_items", board="OPS")["items"][0]["milestone"] is None
    ws.do("create_milestone", title="First", board="OPS")
    assert ws.do("list_items", board="OPS")["items"][0]["milestone"] == "first"
