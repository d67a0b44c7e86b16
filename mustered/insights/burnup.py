"""How a milestone's scope and its finished work grew."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache, partial
from itertools import pairwise

from mustered.insights import periods
from mustered.insights.item_lives import FOREVER, Life, Past, Phase
from mustered.insights.measures import missing_history
from mustered.insights.shapes import BurnUp
from mustered.model.items import ItemType
from mustered.model.milestones import Milestone, find

_Span = tuple[int, int, bool]
"""From, until, and whether the item was done."""


def burn_ups(past: Past, milestones: Sequence[Milestone], now: datetime) -> dict[str, BurnUp]:
    """For all the milestones of one board, by name."""
    meant = cache(partial(find, milestones))
    spans: dict[str, list[_Span]] = {milestone.name: [] for milestone in milestones}
    for life in past.on(milestones[0].board) if milestones else ():
        for written, span in _planned(past, life) if life.type is not ItemType.QUESTION else ():
            if milestone := meant(written):
                spans[milestone.name].append(span)
    return {name: _burn_up(past, each, now) for name, each in spans.items()}


def _planned(past: Past, life: Life) -> Iterator[tuple[str, _Span]]:
    """What it names, or else what its issue names, between any two changes to either."""
    issues = filter(None, map(past.linked, {step.parent for step in life.steps}))
    times = sorted({step.at for each in (life, *issues) for step in each.steps})
    for start, end in pairwise((*times, FOREVER)):
        if step := life.before(start + 1):
            issue = None if step.milestone else past.linked(step.parent)
            owner = issue.before(start + 1) if issue else step
            if owner and owner.milestone:
                yield owner.milestone, (start, end, step.phase is Phase.DONE)


def _burn_up(past: Past, spans: list[_Span], now: datetime) -> BurnUp:
    if not spans:
        return BurnUp("day", [], None, [], [], [])
    # The chart of a milestone that is complete stops at its last change.
    is_open = any(end == FOREVER and not done for _, end, done in spans)
    last = max(start if end == FOREVER else end for start, end, _ in spans)
    period = periods.between(min(spans)[0], None, now if is_open else datetime.fromtimestamp(last, now.tzinfo))
    return BurnUp(
        period.unit,
        [day.isoformat() for day in period.buckets],
        period.days[-1].isoformat(),
        period.tally((start, end) for start, end, _ in spans),
        period.tally((start, end) for start, end, done in spans if done),
        list(missing_history(past, period)),
    )
