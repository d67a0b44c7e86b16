"""No right follows from a field that its taker can edit. Each row tries a detour around one that was refused."""

import shutil
from contextlib import suppress
from random import Random

import pytest

from mustered.model.connections import Pause
from mustered.model.errors import Forbidden, Refused
from mustered.model.names import link_id
from mustered.store.state import state
from mustered.store.state.records import PAUSES
from tests.support.clone import Clone

ISSUE, TASK, FIX, NEXT = "WEB-1", "WEB-2", "WEB-3", "WEB-4"


@pytest.fixture(scope="module")
def planned(module_home):
    """Pm owns ISSUE. Dev holds its TASK, and a FIX of its own. Both need a review. Bo is a member."""
    ws = Clone.init(module_home / "ws")
    ws.add("bo")
    ws.new("Feature"), ws.new("Build", by="pm", parent=ISSUE, skill="backend"), ws.new("Fix", skill="backend")
    return ws.path


@pytest.fixture
def board(planned, tmp_path):
    return Clone(shutil.copytree(planned, tmp_path / "ws"))


def do(action, by="ana", **arguments):
    return lambda ws: ws.do(action, by=by, **arguments)


def edit(by, ref, **fields):
    return do("update_item", by, ref=ref, **fields)


def file(by, **fields):
    return do("create_item", by, title="Another", **fields)


def close(by, ref):
    return edit(by, ref, status="done")


def accept(by):
    return lambda ws: ws.do("accept_proposal", by=by, name=ws.do("list_proposals")["items"][0]["name"])


def undo(by, back=0, **arguments):
    return lambda ws: ws.do("undo", by=by, commit=f"HEAD~{back}", **arguments)


def hold(ref):
    return lambda ws: ws.hand_edit(ref, hold="stranger")


def run_out_of_credits(ws):
    task = ws.get(ws.new("Top up the credits", assignee="ana"))
    with state.opened(ws.workspace) as db:
        PAUSES.put(db, "provider acme", Pause("acme is out of credits", item_id=link_id(task["name"])))


def replace_bo(ws):
    ws.do("remove_member", handle="bo"), ws.add("bo")


ASK_BO = do("ask", "dev", ref=TASK, question="May I?", to="bo")
ADD_ADMIN = do("add_member", handle="cy", role="admin")

DETOURS = {
    # The authority: the fields that it reads. Then what is so already, and the steps of which one must be refused.
    "closing without a review: skill": (
        [],
        [edit("qa", FIX, skill="qa"), edit("qa", FIX, assignee="qa"), close("qa", FIX)],
    ),
    "closing without a review: skill, once it is another's": (
        [],
        [edit("dev", FIX, assignee="qa"), edit("dev", FIX, skill="qa"), close("qa", FIX)],
    ),
    "closing without a review: assignee": (
        [file("ana", assignee="dev")],
        [edit("qa", NEXT, assignee="qa"), close("qa", NEXT)],
    ),
    "closing without a review: assignee, in bulk": (
        [file("ana", assignee="dev")],
        [do("update_items", "qa", refs=[NEXT], assignee="none", status="backlog"), close("qa", NEXT)],
    ),
    "closing without a review: a task for show": (
        [edit("ana", FIX, assignee="lead")],
        [file("lead", parent=FIX, skill="architecture"), close("lead", NEXT), close("lead", FIX)],
    ),
    "closing without a review: a task for show, called off": (
        [edit("ana", FIX, assignee="lead")],
        [file("lead", parent=FIX, skill="backend"), close("lead", NEXT), close("lead", FIX)],
    ),
    "closing without a review: a done task's parent": (
        [close("ana", TASK)],
        [edit("dev", TASK, parent=FIX), close("dev", FIX)],
    ),
    "calling a task off: its issue's assignee": ([], [edit("qa", ISSUE, assignee="qa"), close("qa", TASK)]),
    "calling a task off: its issue's assignee, by a comment": (
        [],
        [
            edit("qa", ISSUE, status="backlog", assignee="none"),
            do("comment", "qa", ref=ISSUE, body="Mine"),
            close("qa", TASK),
        ],
    ),
    "calling a task off: its issue's skill": (
        [],
        [edit("qa", ISSUE, skill="qa"), edit("qa", ISSUE, assignee="none"), close("qa", TASK)],
    ),
    "calling a task off: parent": ([], [file("qa", assignee="qa"), edit("qa", FIX, parent=NEXT), close("qa", FIX)]),
    "closing an issue: its open task's parent": (
        [file("ana", parent=ISSUE, skill="backend", status="done")],
        [edit("dev", TASK, parent="none"), close("dev", ISSUE)],
    ),
    "closing an issue: its question's parent": (
        [ASK_BO, close("ana", TASK)],
        [edit("pm", NEXT, parent="none"), close("pm", ISSUE)],
    ),
    "reviewing: handed_off_by": (
        [edit("ana", FIX, assignee="lead")],
        [edit("lead", FIX, assignee="dev"), edit("lead", FIX, status="review"), close("lead", FIX)],
    ),
    "reviewing: assignee, along with a move": (
        [do("add_column", name="Sign-off", handoff="product"), edit("dev", FIX, status="review")],
        [edit("qa", FIX, status="sign-off", assignee="qa"), close("qa", FIX)],
    ),
    "reviewing in a person's stead: assignee": (
        [edit("ana", FIX, status="review", assignee="bo")],
        [edit("lead", FIX, assignee="none"), close("lead", FIX)],
    ),
    "answering an agent's question: assignee": (
        [do("ask", "dev", ref=TASK, question="May I?", to="lead")],
        [edit("dev", NEXT, assignee="dev"), close("dev", NEXT)],
    ),
    "answering a person's question: assignee, after they left": (
        [ASK_BO, do("remove_member", handle="bo")],
        [close("pm", NEXT)],
    ),
    "deciding on a held item: status": ([file("ana"), hold(NEXT)], [close("pm", NEXT)]),
    "deleting: parent": ([file("bo")], [edit("bo", FIX, parent=NEXT), do("delete_item", "bo", ref=NEXT)]),
    "deleting: parent, by a proposal": (
        [file("bo")],
        [edit("bo", FIX, parent=NEXT), do("delete_item", "bo", ref=NEXT, propose=True), accept("bo")],
    ),
    "deleting: created_by, as a namesake": ([file("bo"), replace_bo], [do("delete_item", "bo", ref=NEXT)]),
    "undoing: the author's handle, as a namesake": ([edit("bo", FIX, priority="low"), replace_bo], [undo("bo", 2)]),
    "restoring what an admin deleted: a proposal": (
        [do("delete_item", ref=FIX)],
        [undo("bo", propose=True), accept("bo")],
    ),
    "moving the lead: an undo": ([ADD_ADMIN, lambda ws: ws.tick()], [undo("cy")]),
    "lifting a pause: its task's status": ([run_out_of_credits], [close("bo", NEXT)]),
    "lifting a pause: its task's assignee": (
        [run_out_of_credits],
        [edit("pm", NEXT, assignee="pm"), close("pm", NEXT)],
    ),
    "lifting a pause: a proposal": (
        [run_out_of_credits],
        [edit("bo", NEXT, status="done", propose=True), accept("bo")],
    ),
    "whose commits are whose: emails": (
        [],
        [do("update_member", "bo", handle="me", add_emails=["robot@members.mustered.invalid"])],
    ),
    "whose commits are whose: github": (
        [do("add_member", handle="cy", role="admin", emails=["7+cyrus@users.noreply.github.com"])],
        [do("update_member", "bo", handle="me", github="cyrus")],
    ),
    "routing and reviewing: one's own skills, by a proposal": (
        [],
        [do("update_member", "bo", handle="me", add_skills=["review"], propose=True), accept("bo")],
    ),
    "who gets questions and alerts: another's delegate, by a proposal": (
        [],
        [do("set_away", "bo", handle="ana", until="2099-01-01", delegate="bo", propose=True), accept("bo")],
    ),
    "who gets a routine's results: notify, by a proposal": (
        [do("create_routine", name="scan", agent="dev", prompt="Scan")],
        [do("update_routine", "bo", name="scan", notify=["bo"], propose=True), accept("bo")],
    ),
}

EVERYDAY = {
    "an owner replans": [edit("pm", TASK, skill="qa", assignee="none"), edit("pm", TASK, parent="none")],
    "an owner hands its own task on": [edit("ana", TASK, assignee="pm"), edit("pm", TASK, assignee="dev")],
    "an agent takes work of its kind": [edit("ana", ISSUE, assignee="bo"), edit("pm", ISSUE, assignee="pm")],
    "a builder takes work, which is then reviewed": [
        file("ana"),
        edit("dev", NEXT, assignee="dev"),
        edit("dev", NEXT, status="review"),
        close("lead", NEXT),
    ],
    "a builder splits its issue": [
        file("dev", parent=FIX, skill="db"),
        edit("dev", NEXT, status="review"),
        close("lead", NEXT),
        close("dev", FIX),
    ],
    "a tester reopens a task": [close("ana", TASK), edit("qa", TASK, status="todo")],
    "a member deletes their issue with its plan": [
        file("bo"),
        file("pm", parent=NEXT),
        do("delete_item", "bo", ref=NEXT),
        undo("bo"),
        do("delete_item", "bo", ref=NEXT),
    ],
    "a member who is back deletes what they filed": [
        file("bo"),
        do("remove_member", handle="bo"),
        undo("ana"),
        do("delete_item", "bo", ref=NEXT),
    ],
    "an admin lifts a pause": [run_out_of_credits, ADD_ADMIN, close("cy", NEXT)],
    "an operator lifts a pause": [run_out_of_credits, do("add_operator", handle="bo"), close("bo", NEXT)],
}


@pytest.mark.parametrize("name", DETOURS)
def test_a_detour_is_refused(board, name):
    given, steps = DETOURS[name]
    for step in given:
        step(board)
    with pytest.raises((Forbidden, Refused)) as refusal:
        for step in steps:
            step(board)
    assert refusal.value.hint or "belongs to" in refusal.value.message


@pytest.mark.parametrize("name", EVERYDAY)
def test_everyday_work_is_not(board, name):
    head = board.head
    for step in EVERYDAY[name]:
        step(board)
    assert board.head != head and board.problems() == []


def test_an_address_that_is_written_out_wins_over_one_that_follows_from_a_login(board):
    board.replace("members/bo.md", "emails: [", "emails: [dev@members.mustered.invalid, ")
    board.add("cy", emails=["cyrus@users.noreply.github.com"])
    board.replace("members/bo.md", "github:", "github: cyrus"), board.commit()
    board.update(FIX, by="cy", priority="low"), board.update(FIX, by="dev", priority="high")
    assert [event["actor"] for event in board.events(ref=FIX)[-2:]] == ["cy", "dev"]


@pytest.mark.parametrize("agent", ["pm", "qa", "lead"])
def test_no_series_of_steps_lets_an_agent_close_what_it_was_to_build(board, agent):
    board.update(FIX, assignee=agent)
    random, refs = Random(agent), [ISSUE, TASK, FIX, FIX, board.new(assignee=agent)]
    choices = {
        "status": ["backlog", "todo", "review", "done"],
        "assignee": ["none", agent, "dev", "bo"],
        "skill": ["none", "qa", "product", "architecture", "db"],
        "parent": ["none", *refs],
    }
    for _ in range(25):
        fields = {key: random.choice(choices[key]) for key in random.sample(sorted(choices), random.choice((1, 1, 2)))}
        with suppress(Forbidden, Refused):
            board.update(random.choice(refs), by=agent, **fields)
        with pytest.raises((Forbidden, Refused)):
            board.move(FIX, "done", by=agent)
