"""The figures. docs/insights.md defines each."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby
from math import ceil
from statistics import mean, median

from mustered.insights.item_lives import UNDER_WAY, Life, Past, Phase, Step
from mustered.insights.periods import Period
from mustered.insights.shapes import (
    Ageing,
    Cost,
    Finished,
    Insights,
    Person,
    Rejected,
    Reviews,
    Series,
    Spread,
    Wait,
    Waiting,
)
from mustered.model.boards import Board
from mustered.model.items import ItemType
from mustered.model.times import stamp
from mustered.model.words import counted


def measure(past: Past, board: Board, period: Period, types: Sequence[ItemType]) -> Insights:
    lives = past.on(board.key)
    work = [life for life in lives if life.type in types]
    finishes = [(at, life) for life in work if (at := life.finish_before(period.end)) and period.holds(at)]
    finishes.sort(key=lambda pair: pair[0])
    finished = [_finished(life, at, types) for at, life in reversed(finishes)]
    return Insights(
        board=board.key,
        since=_stamp(period.start),
        until=_stamp(period.close),
        timezone=period.zone.key,
        unit=period.unit,
        buckets=[day.isoformat() for day in period.buckets],
        flow=_flow(past, board, period, work),
        throughput=[
            Series(f"{kind.title()}s", period.count(at for at, life in finishes if life.type is kind)) for kind in types
        ],
        filed=sum(period.holds(life.filed) for life in work if life.steps[-1].phase is not Phase.GONE),
        finished=finished,
        cycle_time=_spread(each.cycle_time for each in finished),
        lead_time=_spread(each.lead_time for each in finished),
        ageing=sorted(_ageing(past, period, work), key=lambda each: -each.age),
        waiting=_waiting(past, period, [life for life in lives if life.type in (*types, ItemType.QUESTION)]),
        reviews=_reviews(period, work),
        cost=_cost(finished),
        notes=[*missing_history(past, period), *_undated(period, work)],
    )


def missing_history(past: Past, period: Period) -> Iterator[str]:
    if past.is_shallow:
        yield (
            f"This clone is shallow: its history begins on {period.day(past.began)}. "
            "What happened until then is missing."
        )


def _undated(period: Period, work: list[Life]) -> Iterator[str]:
    last = (life.before(period.end) for life in work)
    if count := sum(step is not None and step.phase is Phase.DONE and not step.finished for step in last):
        items = counted(count, "item")
        yield f"Not counted as finished: {items} that arrived done, with no date of closing."


def _stamp(seconds: int) -> str:
    return stamp(datetime.fromtimestamp(seconds, UTC))


def _about(life: Life) -> tuple[str, str]:
    return life.fields["ref"], life.fields["title"]


def _flow(past: Past, board: Board, period: Period, work: list[Life]) -> list[Series]:
    spans: dict[str | None, list[tuple[int, int]]] = defaultdict(list)
    done = []
    for step, end in (span for life in work for span in life.spans()):
        if step.phase is Phase.DONE:
            done += [(step.at, end)] if (step.finished or 0) >= period.start else []
        elif step.phase is not Phase.GONE:
            spans[step.column].append((step.at, end))
    present = [Series(column.name, period.tally(spans.pop(column.id, ()))) for column in board.columns[:-1]]
    former = [
        Series(f"{past.column_names.get((board.key, key), key)} (former)" if key else "No column", period.tally(held))
        for key, held in spans.items()
    ]
    return [*(each for each in former if any(each.counts)), *present, Series(board.done.name, period.tally(done))]


def _finished(life: Life, at: int, types: Sequence[ItemType]) -> Finished:
    start, filed = life.start_before(at + 1), life.filed
    costs = list(_costs(life, types))
    known = round(sum(cost for cost in costs if cost is not None), 4)
    return Finished(
        *_about(life),
        type=life.type,
        assignee=life.fields["assignee"],
        finished=_stamp(at),
        cycle_time=at - start[0] if start and start[1] else None,
        lead_time=at - filed if filed and filed <= at else None,
        runs=len(costs),
        cost=known if costs and None not in costs else None,
        known_cost=known,
    )


def _costs(life: Life, types: Sequence[ItemType]) -> Iterator[float | None]:
    """Children that are not counted themselves add theirs, so that no run counts twice."""
    for each in (life, *(child for child in life.children if child.type not in types)):
        yield from each.costs


def _cost(finished: list[Finished]) -> Cost:
    worked = [each for each in finished if each.runs]
    known = [each.cost for each in worked if each.cost is not None]
    total = round(sum(each.known_cost for each in worked), 4)
    return Cost(len(worked), len(worked) - len(known), round(mean(known), 4) if known else None, total)


def _spread(lengths: Iterable[int | None]) -> Spread:
    known = sorted(length for length in lengths if length is not None)
    return Spread(len(known), median(known), known[ceil(len(known) * 85 / 100) - 1]) if known else Spread(0, None, None)


def _ageing(past: Past, period: Period, work: list[Life]) -> Iterator[Ageing]:
    for life in work:
        step = life.before(period.end)
        if step and step.phase in UNDER_WAY and step.column and (start := life.start_before(period.end)):
            column = past.column_names.get((life.fields["board"], step.column), step.column)
            yield Ageing(*_about(life), column, step.assignee, period.close - start[0], start[1])


def _waiting(past: Past, period: Period, lives: list[Life]) -> Waiting:
    seconds: dict[str | None, Counter[str]] = defaultdict(Counter)
    still = []
    for life in lives:
        kind = "question" if life.type is ItemType.QUESTION else "review"
        for who, start, end in _waits(past, life):
            if (length := min(end, period.close) - max(start, period.start)) > 0:
                seconds[who][kind] += length
            if start < period.end <= end:
                still.append(Wait(*_about(life), who, kind, period.close - start))
    people = [Person(who, kinds["question"], kinds["review"]) for who, kinds in seconds.items()]
    return Waiting(
        sum(kinds.total() for kinds in seconds.values()),
        sorted(people, key=lambda each: -each.questions - each.reviews),
        sorted(still, key=lambda each: -each.seconds),
    )


def _waits(past: Past, life: Life) -> Iterator[tuple[str | None, int, int]]:
    """Each unbroken stretch for which it was with one person, or with nobody."""
    phases = (Phase.UNSTARTED, *UNDER_WAY) if life.type is ItemType.QUESTION else (Phase.REVIEW,)

    def state(span: tuple[Step, int]) -> tuple[bool, str | None]:
        step = span[0]
        return step.phase in phases and not step.held and not past.agents.get(step.assignee or ""), step.assignee

    for (waits, who), group in groupby(life.spans(), state):
        if waits:
            spans = list(group)
            yield who, spans[0][0].at, spans[-1][1]


def _reviews(period: Period, work: list[Life]) -> Reviews:
    verdicts = [(life, [back for at, back in life.verdicts if period.holds(at)]) for life in work if life.verdicts]
    items = [Rejected(*_about(life), sum(each)) for life, each in verdicts if any(each)]
    return Reviews(
        sum(len(each) for _, each in verdicts),
        sum(item.times for item in items),
        sorted(items, key=lambda item: -item.times),
    )
