"""What insights return. Lengths of time are in seconds, and money is in dollars."""

from collections.abc import Sequence

from mustered.model.frozen import frozen


@frozen
class Series:
    name: str
    counts: Sequence[int]
    """One for each bucket."""


@frozen
class Spread:
    count: int
    median: float | None
    p85: int | None


@frozen
class About:
    ref: str
    title: str


@frozen
class Finished(About):
    type: str
    assignee: str | None
    finished: str
    cycle_time: int | None
    lead_time: int | None
    runs: int
    cost: float | None
    """None where no agent ran on it, or where a run's cost is unknown."""
    known_cost: float


@frozen
class Ageing(About):
    column: str
    assignee: str | None
    age: int
    exact: bool
    """Otherwise it was under way when it was first seen, and is at least this old."""


@frozen
class Wait(About):
    on: str | None
    kind: str
    """question or review."""
    seconds: int


@frozen
class Person:
    handle: str | None
    """None stands for what nobody was assigned to."""
    questions: int
    reviews: int


@frozen
class Waiting:
    seconds: int
    people: Sequence[Person]
    open: Sequence[Wait]


@frozen
class Rejected(About):
    times: int


@frozen
class Reviews:
    total: int
    rejected: int
    items: Sequence[Rejected]


@frozen
class Cost:
    items: int
    """Finished items that agents ran on."""
    unknown: int
    """Those of them with a run of unknown cost. They are left out of `per_item`."""
    per_item: float | None
    known_total: float


@frozen
class Insights:
    board: str
    since: str
    until: str
    timezone: str
    unit: str
    buckets: Sequence[str]
    """The first day of each day, week or month."""
    flow: Sequence[Series]
    throughput: Sequence[Series]
    filed: int
    finished: Sequence[Finished]
    cycle_time: Spread
    lead_time: Spread
    ageing: Sequence[Ageing]
    waiting: Waiting
    reviews: Reviews
    cost: Cost
    notes: Sequence[str]
    """What is missing from these figures."""


@frozen
class BurnUp:
    unit: str
    buckets: Sequence[str]
    last_day: str | None
    scope: Sequence[int]
    done: Sequence[int]
    notes: Sequence[str]
