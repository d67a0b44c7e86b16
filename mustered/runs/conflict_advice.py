"""Telling a run which branches its own would conflict with. It is advice: it waits for a run, and never starts one."""

from collections.abc import Sequence
from dataclasses import replace

from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.names import code_span, one_line
from mustered.model.runs import Run, RunStatus
from mustered.rules.merge_rights import may_push
from mustered.runs import queue
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state.records import Table

_MOST_FILES = 10
_MOST_BRANCHES = 5


@frozen
class Clash:
    other: str | None
    """The other item's id. None stands for the development branch."""
    files: tuple[str, ...]
    told: tuple[str, ...] = ()

    @property
    def is_news(self) -> bool:
        return not set(self.files) <= set(self.told)


@frozen
class Compared:
    """An open item's branch, as it was last held against the others."""

    repository: str
    development: str
    commit: str = ""
    tip: str = ""
    """Of the development branch."""
    clashes: tuple[Clash, ...] = ()


COMPARED = Table("branch compared", Compared)
"""By the item's id."""


@frozen
class BranchConflict:
    ref: str
    other: str
    """An item's reference, or the development branch."""
    is_development: bool
    files: Sequence[str]


def standing(session: Session, item: Item) -> list[BranchConflict]:
    compared = COMPARED.get(session.state, item.id) if item.is_open else None
    return _shown(session, item, compared, compared.clashes) if compared else []


def for_run(session: Session, run: Run | None) -> str | None:
    """What the branch's author has not been told yet, which then counts as told. A preview of a run uses none up."""
    db = session.state
    known = COMPARED.get(db, run.item_id) if run and run.item_id else None
    if not (run and known and any(clash.is_news for clash in known.clashes)):
        return None
    agent, item = queue.agent_of(session, run), queue.item_of(session, run)
    if not (agent and item and may_push(agent, item)):
        return None
    with atomic(db):
        known = COMPARED.get(db, item.id) or replace(known, clashes=())
        news = [clash for clash in known.clashes if clash.is_news][:_MOST_BRANCHES]
        if run.status is RunStatus.RUNNING:
            clashes = (replace(each, told=each.files) if each in news else each for each in known.clashes)
            COMPARED.update(db, item.id, replace(known, clashes=tuple(clashes)))
    return session.mask.stored(" ".join(map(_in_words, _shown(session, item, known, news)))) or None


def _shown(session: Session, item: Item, compared: Compared, clashes: Sequence[Clash]) -> list[BranchConflict]:
    found = []
    for clash in clashes:
        if clash.other is None:
            found.append(BranchConflict(item.ref, compared.development, True, clash.files))
        else:
            others = (other for other in session.view.matching(clash.other) if other.is_open)
            found += [BranchConflict(item.ref, other.ref, False, clash.files) for other in others]
    return found


def _in_words(conflict: BranchConflict) -> str:
    files = ", ".join(code_span(one_line(path)[:200]) for path in conflict.files[:_MOST_FILES])
    files += f" and {len(conflict.files) - _MOST_FILES} more" * (len(conflict.files) > _MOST_FILES)
    if conflict.is_development:
        return (
            f"Your branch conflicts with {conflict.other} in {files}. Call update_branch before you hand it to review."
        )
    return (
        f"Your branch would conflict with that of {conflict.other} in {files}. Go on, and do not wait for it: "
        "keep your changes there small, since whichever lands second has to resolve that."
    )
