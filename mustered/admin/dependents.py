"""What relies on a member, a skill, a provider, a connector, a column or a milestone: said before it is removed."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from enum import StrEnum
from typing import Annotated

from propcache.api import cached_property

from mustered.automation import scheduled_skills
from mustered.chat import chat_agent, skills
from mustered.model.errors import Refused
from mustered.model.frozen import frozen
from mustered.model.members import Member
from mustered.model.milestones import find
from mustered.model.names import parse_choice
from mustered.model.recurring_tasks import Recurring
from mustered.model.routines import Routine
from mustered.model.words import counted
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.store.index import lists, recurring_tasks, routines
from mustered.store.session import Session
from mustered.store.state import agent_connections
from mustered.store.state.records import CONNECTORS
from mustered.tracker.team import members

_NAMED = 5


class Used(StrEnum):
    MEMBER = "member"
    SKILL = "skill"
    PROVIDER = "provider"
    CONNECTOR = "connector"
    COLUMN = "column"
    MILESTONE = "milestone"


@frozen
class Uses:
    uses: Sequence[str]
    """A sentence for each kind of use. Empty where nothing relies on it."""


@action(Permission.PERSON, "GET /uses")
def get_uses(
    session: Session,
    kind: Annotated[str, Doc("member, skill, provider, connector, column or milestone.")],
    name: str,
    board: Annotated[str | None, Doc("Of a column or a milestone.")] = None,
) -> Uses:
    """Say what relies on something, and what removing it would do."""
    return Uses(Finder(session).of(parse_choice(Used, kind, "kind"), name, board))


class Finder:
    """A page asks about each of its rows, so what they share is read once."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def of(self, kind: str, name: str, board: str | None = None) -> list[str]:
        found = {
            Used.MEMBER: lambda: self._member(members.named(self._session, name)),
            Used.SKILL: lambda: self._skill(skills.require(self._session.view, name).name),
            Used.PROVIDER: lambda: self._provider(name.lower()),
            Used.CONNECTOR: lambda: self._connector(name.lower()),
            Used.COLUMN: lambda: self._column(board, name),
            Used.MILESTONE: lambda: self._milestone(board, name),
        }
        return list(found[Used(kind)]())

    def warning(self, kind: str, name: str, board: str | None = None) -> str:
        """To follow a page's question."""
        return "".join(f" {use}" for use in self.of(kind, name, board))

    def _member(self, member: Member) -> Iterator[str]:
        handle = member.handle
        yield from _said("routine", (r.name for r in self._routines if r.agent == handle), "would stop running")
        told = (r.name for r in self._routines if handle in r.notify)
        yield from _said("routine", told, f"would have no {handle} to tell")
        assigned = (task.key for task in self._recurring if task.assignee == handle)
        yield from _said("recurring task", assigned, "would stop filing")
        yield from _said("member", self._away.get(handle, ()), "would have nobody standing in")
        if self._session.view.settings.chat_agent == handle:
            yield f"Chat and scheduled skills would stop, since the settings name {handle} for them."
        elif self._chat_agent == member:
            yield f"Chat and scheduled skills, which {handle} answers, would need another connected agent."

    def _skill(self, name: str) -> Iterator[str]:
        without = "would be without its playbook"
        yield from _said("routine", (r.name for r in self._routines if r.skill == name), "would stop running")
        yield from _said("recurring task", (task.key for task in self._recurring if task.skill == name), without)
        boards = self._session.view.boards.values()
        columns = (f"{b.key}/{c.name}" for b in boards for c in b.columns if name in (c.skill, c.handoff))
        yield from _said("column", columns, without)
        if any(each.title == f"/{name}" for each in scheduled_skills.timed(self._session)):
            yield "Its schedule would stop."

    def _provider(self, name: str) -> Iterator[str]:
        uses = agent_connections.on_provider(self._session.state, name)
        agents = self._handles(agent for agent, connection in uses if not connection.fallback)
        yield from _said("agent", agents, "must first be connected to another, or disconnected")
        falling_back = self._handles(agent for agent, connection in uses if connection.fallback)
        yield from _said("agent", falling_back, "must first give it up as a fallback")

    def _connector(self, name: str) -> Iterator[str]:
        connector = CONNECTORS.get(self._session.state, name)
        agents = self._handles(connector.enabled_for if connector else ())
        yield from _said("agent", agents, "would lose its tools")
        yield from _said("routine", (r.name for r in self._routines if r.agent in agents), "would run without them")

    def _column(self, key: str | None, name: str) -> Iterator[str]:
        board = self._session.view.board(key)
        column = board.column(name)
        tasks = (t.key for t in self._recurring if t.board == board.key and t.status and board.find(t.status) == column)
        yield from _said("recurring task", tasks, "would file into the column that takes its items")
        if column.handoff:
            yield f"Work would stop being handed off to {column.handoff} there."

    def _milestone(self, key: str | None, name: str) -> Iterator[str]:
        view = self._session.view
        milestone = view.milestone(key, name)
        if held := view.count(lists.naming(view, milestone)):
            yield f"{counted(held, 'item')} would leave it, and stay on the board."
        known, own = view.milestones[milestone.board], (t for t in self._recurring if t.board == milestone.board)
        tasks = (task.key for task in own if task.milestone and find(known, task.milestone) == milestone)
        yield from _said("recurring task", tasks, "would stop filing into it")

    def _handles(self, ids: Iterable[str]) -> list[str]:
        wanted = set(ids)
        return [member.handle for member in self._session.view.members.values() if member.id in wanted]

    @cached_property
    def _routines(self) -> list[Routine]:
        return list(routines.defined(self._session.view).values())

    @cached_property
    def _recurring(self) -> list[Recurring]:
        return list(recurring_tasks.recurring(self._session.view).values())

    @cached_property
    def _away(self) -> dict[str | None, list[str]]:
        """By who stands in for them."""
        found: dict[str | None, list[str]] = {}
        for member in self._session.view.members.values():
            found.setdefault(member.delegate if member.away_until else None, []).append(member.handle)
        return found

    @cached_property
    def _chat_agent(self) -> Member | None:
        with suppress(Refused):
            return chat_agent.require(self._session)
        return None


def _said(noun: str, users: Iterable[str], outcome: str) -> Iterator[str]:
    if names := list(users):
        more = f" and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)
        yield f"{counted(len(names), noun)} ({', '.join(names[:_NAMED])}{more}) {outcome}."
