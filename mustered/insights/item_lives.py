"""Each item's life on the board, replayed from the ledger. Times are seconds since 1970."""

import json
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from mustered.insights import commit_times
from mustered.insights.ledger import Ledger
from mustered.model.boards import Board, Column, Stage
from mustered.model.dates import end_of
from mustered.model.items import ItemType
from mustered.model.times import parse_stamp
from mustered.store import json_rows

if TYPE_CHECKING:
    from mustered.insights.facts import Facts, Fields

FOREVER = 2**40
_BULK = 25
"""A commit that adds more items than this brings them from elsewhere."""


class Phase(Enum):
    UNSTARTED = auto()
    STARTED = auto()
    REVIEW = auto()
    DONE = auto()
    GONE = auto()


UNDER_WAY = (Phase.STARTED, Phase.REVIEW)


class Step(NamedTuple):
    """How an item stood from a time on."""

    at: int
    phase: Phase
    column: str | None = None
    assignee: str | None = None
    held: bool = False
    milestone: str | None = None
    parent: str | None = None
    finished: int | None = None
    """When it entered the last column, if it is there or was deleted from there, and if that is known."""


@dataclass
class Life:
    id: str
    fields: "Fields"
    """As its file last had them."""
    inherited: bool
    """Its life began elsewhere: in another tracker, or before this clone's history."""
    steps: list[Step] = field(default_factory=list)
    verdicts: list[tuple[int, bool]] = field(default_factory=list)
    """When it left a review, and whether it was sent back."""
    children: list["Life"] = field(default_factory=list)
    costs: list[float | None] = field(default_factory=list)

    @property
    def type(self) -> ItemType:
        return ItemType(self.fields["type"])

    @property
    def filed(self) -> int | None:
        created, arrived = _seconds(self.fields["created"]), self.steps[0].at
        return min(created, arrived) if created else None if self.inherited else arrived

    def before(self, time: int) -> Step | None:
        n = bisect_left(self.steps, time, key=attrgetter("at"))
        return self.steps[n - 1] if n else None

    def spans(self) -> Iterator[tuple[Step, int]]:
        """Each step with its end."""
        return zip(self.steps, [*(step.at for step in self.steps[1:]), FOREVER], strict=True)

    def finish_before(self, time: int) -> int | None:
        """An import tells of a finish after it happened, so a later step can hold it."""
        if self.fields["duplicate_of"] or (self.steps[-1].phase is Phase.GONE and self.steps[0].phase is Phase.DONE):
            return None
        return next((s.finished for s in reversed(self.steps) if min(s.at, s.finished or FOREVER) < time), None)

    def start_before(self, time: int) -> tuple[int, bool] | None:
        """When work on it or on one of its tasks was first seen, and whether it truly began then."""
        starts = [
            (step.at, not (life.inherited and step is life.steps[0]))
            for life in (self, *(child for child in self.children if child.type is not ItemType.QUESTION))
            for step in life.steps
            if step.phase in UNDER_WAY and step.at < time
        ]
        return min(starts, default=None)


@dataclass
class Past:
    began: int
    is_shallow: bool
    lives: dict[str, Life] = field(default_factory=dict)
    by_ref: dict[str, Life] = field(default_factory=dict)
    agents: dict[str, bool] = field(default_factory=dict)
    column_names: dict[tuple[str, str], str] = field(default_factory=dict)
    """The last name of every column that there ever was, by board and id."""

    def on(self, board: str) -> list[Life]:
        return [life for life in self.lives.values() if life.fields["board"] == board]

    def linked(self, target: str | None) -> Life | None:
        return self.lives.get(target or "") or self.by_ref.get(target or "")


@lru_cache(maxsize=2)
def replay(ledger: Ledger, zone: str) -> Past:
    """Callers share the result, and must not change it."""
    commits = commit_times.in_order(ledger.commits(), ledger.head)
    times = commit_times.believable([commit.time for commit in commits], ledger.horizon)
    player = _Player(Past(times[0], bool(ledger.shallow)), zone)
    for commit, time in zip(commits, times, strict=True):
        player.play(json.loads(commit.facts), time, len(commit.parents))
    past = player.past
    past.by_ref = {life.fields["ref"]: life for life in past.lives.values()}
    for life in past.lives.values():
        if issue := past.linked(life.fields["parent"]):
            issue.children.append(life)
    for item_id, cost in player.runs.values():
        if item_id in past.lives:
            past.lives[item_id].costs.append(cost)
    return past


class _Player:
    def __init__(self, past: Past, zone: str) -> None:
        self.past = past
        self.zone = zone
        self.runs: dict[str, tuple[str, float | None]] = {}
        self._boards: dict[str, Board] = {}
        self._places: dict[tuple[str, str], tuple[str | None, Phase]] = {}
        self._files: dict[str, dict[str, Fields]] = {}
        """By id and path. A copied file shares its id until it is repaired, and the first one counts."""

    def play(self, facts: "Facts", time: int, parents: int) -> None:
        self.past.agents |= facts.get("agents", {})
        self.runs |= facts.get("runs", {})
        touched = dict.fromkeys(change[0] for change in facts.get("items", ()))
        for key, text in facts.get("boards", {}).items():
            if text and self._set_board(json_rows.board(text)):
                touched |= dict.fromkeys(life.id for life in self.past.on(key))
        for item_id, path, old, new in facts.get("items", ()):
            files = self._files.setdefault(item_id, {})
            if new is None:
                files.pop(path, None)
            elif old is None:
                files[path] = new if parents > 1 else files.get(path, new)
            elif now := files.get(path):
                # Two copies of the board can change one field, or a squash repeat a change. Their join settles it.
                files[path] = now | {key: value for key, value in new.items() if now[key] == old[key]}
        in_bulk = (
            not parents or "imports" in facts or sum(item_id not in self.past.lives for item_id in touched) > _BULK
        )
        for item_id in touched:
            fields = next(iter(self._files[item_id].values()), None)
            if fields and item_id not in self.past.lives:
                self.past.lives[item_id] = Life(item_id, fields, in_bulk or fields["source"])
            if life := self.past.lives.get(item_id):
                self._advance(life, fields, time, facts, joins=parents > 1)

    def _set_board(self, board: Board) -> bool:
        """Returns whether its columns changed."""
        old, self._boards[board.key] = self._boards.get(board.key), board
        self._places.clear()
        self.past.column_names |= {(board.key, column.id): column.name for column in board.columns}
        return old is None or old.columns != board.columns

    def _place(self, key: str, status: str) -> tuple[str | None, Phase]:
        if (key, status) not in self._places:
            board = self._boards.get(key)
            column = board.find(status) if board else None
            self._places[key, status] = (
                (column.id, _phase(board, column)) if board and column else (None, Phase.UNSTARTED)
            )
        return self._places[key, status]

    def _advance(self, life: Life, fields: "Fields | None", time: int, facts: "Facts", *, joins: bool) -> None:
        last = life.steps[-1] if life.steps else None
        if fields is None:
            step = Step(time, Phase.GONE, finished=last.finished if last else None)
        else:
            column, phase = self._place(fields["board"], fields["status"])
            finished = self._finish(life, fields, time, facts) if phase is Phase.DONE else None
            step = Step(
                time, phase, column, fields["assignee"], fields["hold"], fields["milestone"], fields["parent"], finished
            )
            life.fields = fields
        if last and last.column != step.column and not joins and "imports" not in facts:
            self._judge(life, last, step, "undoes" in facts)
        if last is None or last[1:] != step[1:]:
            life.steps.append(step)

    def _finish(self, life: Life, fields: "Fields", time: int, facts: "Facts") -> int | None:
        is_told = fields["closed"] and (not life.steps or fields["closed"] != life.fields["closed"])
        if is_told and (closed := self._closed(fields["closed"])):
            return min(closed, time)
        if not life.steps:
            return None if life.inherited else time
        # Neither restoring it, nor undoing a reopening, nor mending a mistyped status finishes it anew.
        for step in reversed(life.steps):
            if step.phase is Phase.DONE:
                return step.finished
            if step.column and "undoes" not in facts:
                break
        return None if "imports" in facts else time

    def _closed(self, text: str) -> int | None:
        """A plain date is a day in the workspace's time zone, and stands for its end."""
        if "T" in text or not _seconds(text) or not (end := end_of(text, self.zone)):
            return _seconds(text)
        return int(end.timestamp()) - 1

    def _judge(self, life: Life, last: Step, step: Step, undoes: bool) -> None:
        if undoes:
            left = [end for earlier, end in life.spans() if earlier.phase is Phase.REVIEW]
            if step.phase is Phase.REVIEW and life.verdicts and life.verdicts[-1][0] == left[-1]:
                life.verdicts.pop()
        elif last.phase is Phase.REVIEW and step.column:
            order = [column.id for column in self._boards[life.fields["board"]].columns]
            if last.column in order:
                life.verdicts.append((step.at, order.index(step.column) < order.index(last.column)))


def _phase(board: Board, column: Column) -> Phase:
    """Work begins in In progress. On a board with no such column it begins after the one where new items go."""
    stage, place = board.stage(column), board.columns.index
    if stage is Stage.DONE:
        return Phase.DONE
    if column.handoff:
        return Phase.REVIEW
    first = place(board.working) if board.working else place(board.start) + 1
    return Phase.STARTED if stage is not Stage.BACKLOG and place(column) >= first else Phase.UNSTARTED


def _seconds(text: str | None) -> int | None:
    """Some trackers write the year 1 or 1970 for “never”."""
    moment = parse_stamp(text) if text else None
    return int(moment.timestamp()) if moment and moment.year > 1970 else None
