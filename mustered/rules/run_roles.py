"""What a run on an item is for. Its instructions and the tools that it is offered both follow from that."""

from enum import StrEnum

from mustered.model.boards import Board
from mustered.model.items import Item, ItemType
from mustered.model.members import Member
from mustered.rules.board_queries import View, tasks_of

PRODUCT, ARCHITECTURE, QA = "product", "architecture", "qa"


class Moment(StrEnum):
    PLAN = "plan"
    """An issue is triaged, or its plan is revised while tasks are open."""
    DESIGN = "design"
    """Work that takes no review, and whose result is mostly a comment."""
    BUILD = "build"
    REVIEW = "review"
    TEST = "test"
    WRAP_UP = "wrap-up"
    """Every task of an issue is done, and its owner checks, releases and closes it."""
    ANSWER = "answer"
    """The item is a question, is done, or is someone else's. A mention may ask for anything that the agent can do."""


def planning_skill(board: Board) -> str:
    return board.start.skill or PRODUCT


def moment_of(view: View, agent: Member, item: Item) -> Moment:
    if item.type is ItemType.QUESTION or not item.is_open or item.assignee != agent.handle:
        return Moment.ANSWER
    if item.handed_off_by:
        return Moment.REVIEW
    if tasks := tasks_of(view, item):
        return Moment.PLAN if any(task.is_open for task in tasks) else Moment.WRAP_UP
    board = view.boards[item.board]
    planning = planning_skill(board)
    skills = {item.skill} if item.skill else set(agent.skills)
    is_only_its_owner = planning in agent.skills and item.skill not in agent.skills
    if item.type is ItemType.ISSUE and (planning in skills or is_only_its_owner):
        return Moment.PLAN
    unreviewed = {planning, ARCHITECTURE, QA, *(skill for column in board.columns for skill in column.exempt)}
    reviewing = {column.handoff for column in board.columns} if not item.skill else set()
    if not skills & unreviewed or skills - unreviewed - reviewing:
        return Moment.BUILD
    return Moment.TEST if QA in skills else Moment.DESIGN
