"""A stand-up or weekly summary, in Markdown."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from mustered.insights.phrases import cost_line, deadline, duration, spread_line
from mustered.insights.shapes import About, Insights
from mustered.model.markdown import escaped
from mustered.model.words import counted
from mustered.store.session import Session
from mustered.tracker import shapes
from mustered.tracker.boards import milestones

_LISTED = 25


def write(session: Session, boards: Sequence[Insights]) -> str:
    return "\n\n".join(block for found in boards for block in _blocks(session, found)) + "\n"


def _blocks(session: Session, found: Insights) -> Iterator[str]:
    board = session.view.boards[found.board]
    since, until = (
        f"{datetime.fromisoformat(moment).astimezone(ZoneInfo(found.timezone)):%Y-%m-%d %H:%M}".removesuffix(" 00:00")
        for moment in (found.since, found.until)
    )
    yield f"# {escaped(board.name)}"
    yield f"From {since} to {until} ({escaped(found.timezone)})."
    full = (shapes.over_limit(session.view, board, column) for column in board.columns)
    yield "\n".join(f"- {line}" for line in (*_figures(found), *map(escaped, filter(None, full))))
    yield from _section("Finished", [_line(each, each.assignee) for each in found.finished])
    yield from _section(
        "Under way",
        [_line(e, e.column, e.assignee, "at least " * (not e.exact) + duration(e.age)) for e in found.ageing],
    )
    yield from _section(
        "Waiting on people",
        [_line(e, f"{e.kind} for {e.on or 'anyone'}", duration(e.seconds)) for e in found.waiting.open],
    )
    yield from _section("Sent back from review", [_line(e, counted(e.times, "time")) for e in found.reviews.items])
    planned = [each for each in milestones.list_milestones(session, board.key).items if not each.complete]
    yield from _section(
        "Milestones", [f"**{escaped(e.title)}**: {e.done:,} of {e.total:,} done, {deadline(e)}" for e in planned]
    )
    yield from (f"> {note}" for note in found.notes)


def _figures(found: Insights) -> Iterator[str]:
    yield f"{len(found.finished):,} finished, {found.filed:,} filed, {len(found.ageing):,} under way"
    for name, spread in (("Cycle time", found.cycle_time), ("Lead time", found.lead_time)):
        if spread.count:
            yield f"{name}: {spread_line(spread)}"
    if found.waiting.seconds:
        yield f"Waiting on people: {duration(found.waiting.seconds)} in all"
    if found.reviews.total:
        yield f"Sent back: {found.reviews.rejected:,} of {counted(found.reviews.total, 'review')}"
    if found.cost.items:
        yield f"Agent cost: {cost_line(found.cost)}"


def _section(heading: str, lines: list[str]) -> Iterator[str]:
    if lines:
        rest = [f"and {len(lines) - _LISTED:,} more"] if len(lines) > _LISTED else []
        yield f"## {heading}"
        yield "\n".join(f"- {line}" for line in (*lines[:_LISTED], *rest))


def _line(item: About, *details: str | None) -> str:
    known = escaped(", ".join(filter(None, details)))
    return f"{item.ref} {escaped(item.title)}" + (f" ({known})" if known else "")
