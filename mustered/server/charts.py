"""Where the marks of a chart go. All is in percent, so that it fits any width and its text keeps its size."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from itertools import count

from mustered.insights.shapes import BurnUp, Series
from mustered.model.frozen import frozen

_DATES_SHOWN = 4


@frozen
class Axes:
    top: float
    ticks: Sequence[tuple[float, str]]
    """Each gridline's height from the top, and its label."""
    dates: Sequence[tuple[float, str]]

    def y(self, value: float) -> float:
        return round(100 - 100 * value / self.top, 2)


@frozen
class Mark:
    """A stacked bar's part."""

    series: int
    x: float
    y: float
    width: float
    height: float


def axes(highest: float, dates: Iterable[tuple[float, str]], unit: str = "") -> Axes:
    """At most four round steps."""
    step = next(size for power in count() for n in (1, 2, 5) if (size := n * 10**power) * 4 >= highest)
    top = max(-(-highest // step), 1) * step
    ticks = [(round(100 - 100 * n / top, 2), f"{n:,}{unit if n else ''}") for n in range(0, int(top) + 1, step)]
    return Axes(top, ticks, list(dates))


def dated(days: Sequence[str], places: Sequence[float]) -> list[tuple[float, str]]:
    """A few of the days, evenly apart, as labels."""
    step = max((len(days) - 1) // (_DATES_SHOWN - 1), 1 + (len(days) > _DATES_SHOWN))
    shown = [(places[n], date.fromisoformat(days[n])) for n in range(0, len(days), step)]
    is_long = (date.fromisoformat(days[-1]) - date.fromisoformat(days[0])).days > 300
    return [(x, f"{day:%b %Y}" if is_long else f"{day.day} {day:%b}") for x, day in shown]


def centres(buckets: int) -> list[float]:
    return [round((n + 0.5) * 100 / buckets, 2) for n in range(buckets)]


def totals(series: Sequence[Series]) -> list[int]:
    return [sum(counts) for counts in zip(*(each.counts for each in series), strict=True)]


def areas(days: Sequence[str], series: Sequence[Series]) -> tuple[Axes, list[str]]:
    """A polygon for each series, with the last at the bottom."""
    xs = centres(len(days))
    frame, found = axes(max(totals(series)), dated(days, xs)), []
    for n in range(len(series)):
        upper, lower = (_points(frame, xs, totals(series[m:]) or [0] * len(xs), 100) for m in (n, n + 1))
        found.append(" ".join((*upper, *reversed(lower))))
    return frame, found


def bars(days: Sequence[str], series: Sequence[Series]) -> tuple[Axes, list[Mark]]:
    xs, width = centres(len(days)), round(min(70 / len(days), 8), 2)
    frame, found = axes(max(totals(series)), dated(days, xs)), []
    for n, each in enumerate(series):
        for x, own, top in zip(xs, each.counts, totals(series[: n + 1]), strict=True):
            if own:
                found.append(Mark(n, round(x - width / 2, 2), frame.y(top), width, round(100 - frame.y(own), 2)))
    return frame, found


@frozen
class Climb:
    """A burn-up, on an axis that reaches its due date."""

    axes: Axes
    scope: str
    done: str
    end: float
    due: float | None


def climb(burn_up: BurnUp, due: str | None) -> Climb:
    """A bucket's value stands at its last day."""
    starts = [date.fromisoformat(day) for day in burn_up.buckets]
    ends = [*(day - timedelta(1) for day in starts[1:]), date.fromisoformat(burn_up.last_day or "")]
    first, deadline = starts[0], date.fromisoformat(due) if due else None
    length = (max(ends[-1], deadline or first) - first).days + 1

    def x(day: date) -> float:
        return round(100 * ((day - first).days + 1) / length, 2)

    labelled = [first + timedelta(n) for n in range(0, length, max(length // 30, 1))]
    frame = axes(max(burn_up.scope), dated([day.isoformat() for day in labelled], [x(day) for day in labelled]))
    xs = [x(day) for day in ends]
    scope, done = (" ".join(_points(frame, xs, values, xs[-1])) for values in (burn_up.scope, burn_up.done))
    return Climb(frame, scope, done, xs[-1], x(deadline) if deadline and deadline >= first else None)


def _points(frame: Axes, xs: Sequence[float], values: Sequence[int], end: float) -> list[str]:
    """The line is level out to both edges."""
    return [f"{x},{frame.y(v)}" for x, v in zip((0, *xs, end), (values[0], *values, values[-1]), strict=True)]
