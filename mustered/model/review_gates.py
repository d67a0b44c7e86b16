"""What people have decided about a pull request, and what an agent's merge of it waits for."""

from collections.abc import Sequence

from mustered.model.frozen import frozen


@frozen
class SignOff:
    """A person's latest verdict. It is kept in the server's state, so no commit can give one or take one away."""

    person: str
    """A handle, or a forge's login as `ana@github`."""
    member_id: str | None
    approves: bool
    """Otherwise it asks for changes."""
    repository: str
    number: int
    commit: str
    branch: str
    item_id: str
    status: str
    """The item's."""
    time: str
    written: tuple[str, ...] = ()
    """The ids of the reviews and comments that they had written by then."""
    review: str | None = None
    """The id of an approval's review. Their own merge has none."""
    has_lapsed: bool = False

    @property
    def key(self) -> str:
        return f"{self.repository} {self.number} {self.person}"


@frozen
class ReviewWait:
    text: str
    fix: str
    people: tuple[str, ...]
    """Who can end it."""
    until: str | None = None
    """Set where it ends by itself."""


@frozen
class ReviewStanding:
    """Of an open pull request."""

    approved_by: Sequence[str] = ()
    """The people whose approval of the present commit stands."""
    changes_requested_by: Sequence[str] = ()
    """The people who asked for changes, and have not approved since."""
    unanswered: int = 0
    """The threads in which a person waits for an answer."""
    needs_approval: bool = False
    """The board requires a person's approval of it, and none stands."""
    approval_reason: str | None = None
    """Why the board requires one, also once it is given. As “it changes db/schema.sql”."""
    wait: ReviewWait | None = None
    """Whom an agent's merge waits for, or would wait for."""
