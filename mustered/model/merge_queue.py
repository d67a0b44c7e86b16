"""A pull request's way from its checks through the merge queue."""

from enum import StrEnum

from mustered.model.checks import CheckReport
from mustered.model.frozen import frozen


@frozen
class PullChecks:
    """What the board's checks said of a pull request, merged into its base as that was."""

    head: str
    commands: str
    """`Repository.commands_id` at the time."""
    report: CheckReport | None = None
    """None where they did not run."""
    excuse: str | None = None
    """Why they did not run, or why their failure is not this pull request's."""
    again_at: str | None = None
    """Set where they could not run."""
    seen: str = ""
    """When `head` was last taken for its branch's tip."""


class Step(StrEnum):
    WAITING = "waiting"
    CHECKING = "checking"
    HELD = "held"
    """Something that is not its fault keeps it from landing."""
    HANDED_OVER = "handed-over"
    """It has passed here, and waits in its forge's own merge queue."""
    REFUSED = "refused"
    """It has left the queue, and needs a new approval."""


@frozen
class Cause:
    text: str
    hint: str | None = None
    code: str = "refused"


@frozen
class Approval:
    """A pull request's place in the queue. It is for one commit, and for the item as the approver saw it."""

    repository: str
    number: int
    board: str
    branch: str
    head: str
    item_id: str
    approver: str
    approver_id: str
    approved: str
    status: str
    """The item's."""
    heard: int
    """How many things people had said, on the item and on the forge."""
    items: tuple[str, ...]
    """The ids of all that the pull request belonged to."""
    is_awaited: bool = False
    """Its approver is told the outcome in the reply."""
    step: Step = Step.WAITING
    cause: Cause | None = None
    """Why it is held, or was refused."""
    held_until: str | None = None
    """Without this, it is held until its branch's failure is over."""
    stopped_by: str | None = None
    """The person who took it out of the queue."""
    reviewed: str | None = None
    """The commit that was approved, where the queue has since merged the base branch into it."""
    board_commit: str | None = None
    """Up to here, its approver had seen all that was written on the item and its issue."""
    guarded: tuple[str, ...] = ()
    """The paths that need a person's approval and that only its merge changes, as where the base renamed a file."""

    @property
    def key(self) -> str:
        return f"{self.repository} {self.number}"

    @property
    def is_queued(self) -> bool:
        return self.step is not Step.REFUSED


@frozen
class Part:
    """One pull request of a batch, merged on top of those before it."""

    approval: Approval
    before: str
    commit: str
    tree: str


@frozen
class Handover:
    """A landing's time in its forge's own merge queue."""

    place: int
    removal: str | None
    """The id of its last removal before it went in. Any other means that it has left again."""
    asked_after: str | None = None
    """The look at the repository after which the forge was last asked. None until it is known to have gone in."""
    was_missed: bool = False
    """It was out of the queue then, and the forge did not yet say why."""


@frozen
class Landing:
    """A batch that is about to be pushed. It is saved first, so that a crash leaves nothing landed unrecorded."""

    parts: tuple[Part, ...]
    at: str
    report: CheckReport | None = None
    handover: Handover | None = None
    needs_checks: bool = False
    """A forge has landed another tree than the tested one. It is recorded once that has been checked too."""

    @property
    def key(self) -> str:
        return f"{self.parts[0].approval.repository} {self.commit}"

    @property
    def commit(self) -> str:
        return self.parts[-1].commit

    @property
    def pulls(self) -> list[str]:
        """Their keys."""
        return [part.approval.key for part in self.parts]


@frozen
class RedBranch:
    """A development branch whose own tip fails the checks."""

    commit: str
    commands: str
    at: str
    command: str
    """The one that fails."""
    item_id: str
    """The urgent item that asks for it to be mended."""
