"""A run is one spell of an agent's work on one item, or on an errand: a routine, a skill or a chat message."""

from datetime import datetime
from enum import StrEnum

from mustered.model.frozen import frozen
from mustered.model.journals import Verdict
from mustered.model.names import link_ref
from mustered.model.runtimes import Abilities, Runtime
from mustered.model.words import counted

REPLY_CHARS = 64_000

NO_RUN_HINT = (
    "wait_for_work starts one. With several runs at once, use the token that came with yours, or give a tool `in_run`"
)

CHAT = "chat "
"""How the errand of a chat's run begins."""
ANY_RUN = "any"
"""The errand of a run that only stands for whatever its agent may be given."""


class RunStatus(StrEnum):
    QUEUED = "queued"
    HELD = "held"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    OUT_OF_STEPS = "out_of_steps"
    EXPIRED = "expired"
    RELEASED = "released"
    INTERRUPTED = "interrupted"
    CANCELLED = "cancelled"


class Why(StrEnum):
    ASSIGNED = "assigned"
    CHANGED = "changed"
    MENTIONED = "mentioned"
    MISSED = "missed"
    """A person changed the item during a run that then moved it on."""
    UNBLOCKED = "unblocked"
    DEFINITION_OF_DONE = "definition_of_done"
    STALLED = "stalled"
    ERRAND = "errand"
    TEST = "test"

    @property
    def is_addressed(self) -> bool:
        """It is for this agent, whoever has the item."""
        return self in (Why.MENTIONED, Why.MISSED)


class Failure(StrEnum):
    """Each calls for a different way to wait."""

    ERROR = "error"
    AUTHENTICATION = "authentication"
    RATE_LIMIT = "rate_limit"
    OVERLOADED = "overloaded"
    """The provider is at capacity, down or out of reach."""
    CREDITS = "credits"
    SUBSCRIPTION = "subscription"

    @property
    def is_passing(self) -> bool:
        """It is likely to be over within minutes, with nobody's help."""
        return self in (Failure.RATE_LIMIT, Failure.OVERLOADED)


class RunFailed(Exception):
    def __init__(self, failure: Failure, message: str, wait_seconds: float | None = None) -> None:
        super().__init__(message)
        self.failure = failure
        self.wait_seconds = wait_seconds


@frozen
class Trigger:
    why: Why
    text: str
    by_person: bool = False
    gist: str = ""
    """Stands for the words that caused it, so that it can be dropped once a run has seen those."""
    goes_first: bool = False
    """A person stopped the run before this one, to redirect it."""


@frozen
class Run:
    id: str
    status: RunStatus
    agent_id: str
    agent: str
    item_id: str
    """Empty for an errand, and for a test of the connection."""
    ref: str
    reasons: tuple[Trigger, ...]
    queued: str
    not_before: str
    """The end of the quiet period, or of the wait after a failure."""
    chain: str
    """Shared by all runs that follow from one change by a person."""
    after_run: str | None = None
    """Another agent's run, whose changes go out when it ends."""
    resumes: str | None = None
    """The run that was cut off, and whose work this one takes up."""
    runtime: Runtime | None = None
    session: str | None = None
    """Who took it: an MCP client, or a worker."""
    briefed_from: str | None = None
    started: str | None = None
    expires: str | None = None
    handed_over: str | None = None
    """When a webhook or routine accepted it."""
    reached: str | None = None
    """When its token was first used."""
    finished: str | None = None
    """When its agent moved the item on. A process of ours gets a moment more, to report its cost."""
    ended: str | None = None
    steps: int = 0
    tokens: int | None = None
    cached_tokens: int | None = None
    """Those of its tokens that were read from the provider's cache."""
    cost: float | None = None
    """In US dollars. None is unknown, never free."""
    link: str | None = None
    reply: str | None = None
    note: str | None = None
    """Why it failed or is held, with what to do."""
    receipt: str | None = None
    """The status that its committed receipt shows."""
    errand: str = ""
    """What a run with no item is for, as `routine spend-digest` or `chat k7f3x9`."""
    prompt: str | None = None
    """What its briefing asks for."""
    sandboxed: bool = False
    """The errand wants a shell and files."""
    round: int | None = None
    """Its place in a chain or a goal."""
    model: str | None = None
    key_id: str | None = None
    """That of the key with which a client pulled it."""
    provider: str | None = None
    """What served it: a provider, a program or a remote runtime."""
    fallback: int | None = None
    """The number of the fallback connection that served it. None for its agent's first connection."""

    def overlaps(self, other: "Run") -> bool:
        """Whether two runs that have started were ever under way together."""
        return all(not a.ended or a.ended > (b.started or "") for a, b in ((self, other), (other, self)))

    @property
    def seconds(self) -> int | None:
        if not (self.started and self.ended):
            return None
        return round((datetime.fromisoformat(self.ended) - datetime.fromisoformat(self.started)).total_seconds())

    @property
    def abilities(self) -> Abilities:
        """Those of its runtime. It has none until it starts."""
        return self.runtime.abilities if self.runtime else Abilities()

    @property
    def worker(self) -> str | None:
        return self.session if self.abilities.is_hosted else None

    @property
    def is_test(self) -> bool:
        return not (self.item_id or self.errand)

    @property
    def is_chat(self) -> bool:
        return self.errand.startswith(CHAT)

    @property
    def takes_messages(self) -> bool:
        return not (self.ended or self.finished or self.is_test)

    @property
    def goes_first(self) -> bool:
        return any(reason.goes_first for reason in self.reasons)

    @property
    def subject(self) -> str:
        return self.ref or self.errand or "a test"

    @property
    def was_refused(self) -> bool:
        """The provider turned it away, so it is known to have used nothing."""
        return self.tokens == 0 and self.cost == 0


@frozen
class Receipt:
    id: str
    agent: str
    item: str
    errand: str
    round: int | None
    runtime: str | None
    model: str | None
    outcome: str
    started: str
    ended: str | None
    seconds: int | None
    steps: int
    tokens: int | None
    cached_tokens: int | None
    cost: float | None
    briefed_from: str | None
    link: str | None
    verdict: Verdict
    provider: str | None = None
    fallback: int | None = None

    @classmethod
    def of(cls, run: Run, verdict: Verdict, item: str = "") -> "Receipt":
        shared = {name: getattr(run, name) for name in cls.__dataclass_fields__ if hasattr(run, name)}
        return cls(**shared, item=item, outcome=run.status.value, verdict=verdict)

    @property
    def subject(self) -> str:
        return self.errand or link_ref(self.item)

    @property
    def passed(self) -> bool:
        return self.outcome == RunStatus.COMPLETED and all(grade.passed for grade in self.verdict.checks)

    @property
    def summary(self) -> str:
        checks = self.verdict.checks
        facts = (
            self.seconds and f"{self.seconds} s",
            self.steps and counted(self.steps, "step"),
            self.cost is not None and f"${self.cost:.4f}",
            self.fallback and f"on the fallback {self.provider}",
            checks and f"{sum(grade.passed for grade in checks)} of {counted(len(checks), 'check')} passed",
        )
        did = "started" if self.outcome == RunStatus.RUNNING else self.outcome.replace("_", " ")
        known = ", ".join(str(fact) for fact in facts if fact)
        return f"run {did} ({known})" if known else f"run {did}"
