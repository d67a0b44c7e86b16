"""What another tracker holds, in the one form that every kind of import is read into."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from mustered.files.yaml_values import Value
from mustered.model.boards import Stage
from mustered.model.frozen import frozen
from mustered.model.items import ItemType, Priority

IMPORTED = "imported"
STRANGER = "stranger"
"""The two reasons that an import writes in `hold`."""


@frozen
class Person:
    name: str = ""
    login: str = ""
    """Their user name at the source."""
    email: str = ""
    github: str = ""
    stranger: bool = False
    """Unless they are a member already, they become none, and are written as `LOGIN@KIND`."""
    handle: str = ""
    """Set where the reader knows which member this is. It is written as it is."""


@frozen
class Remark:
    """A comment at the source."""

    id: str
    """Unique within its record. Where the source has none, something that an edit of the text leaves alone."""
    body: str
    author: Person | None = None
    created: datetime | None = None


@frozen
class Record:
    id: str
    title: str
    description: str = ""
    status: str = ""
    """In the source's words. It is matched to a column by name."""
    stage: Stage | None = None
    """What the status means, where the source says so."""
    type: ItemType | None = None
    """None makes it a task if it has a parent. The source's own type, such as Bug, goes in `extra`."""
    assignee: Person | None = None
    author: Person | None = None
    labels: Sequence[str] = ()
    skill: str | None = None
    priority: Priority | None = None
    due: str | None = None
    """As 2027-01-31."""
    milestone: str | None = None
    """Its title."""
    parent: str | None = None
    """This and the next three name records of the same source, from this import or an earlier one."""
    blocked_by: Sequence[str] = ()
    related: Sequence[str] = ()
    duplicate_of: str | None = None
    comments: Sequence[Remark] = ()
    created: datetime | None = None
    closed: datetime | None = None
    extra: Mapping[str, Value] = field(default_factory=dict)
    """Fields with no place here. A key that Mustered uses itself is written as `source_KEY`."""
    hold: str | None = IMPORTED
    """For an open item when it arrives. None lets the rules route it, in a batch that is not `quiet`."""
    unsaid: Sequence[str] | None = None
    """For a table, the frontmatter keys that it has no column for. They stay as they are, and so do its extras."""


@frozen
class Note:
    record: str
    """Its id, or where it stands in the file."""
    reason: str


@frozen
class Batch:
    kind: str
    origin: str
    """Tells two sources of one kind apart, such as `acme/web`. An item's `source` is `KIND:ORIGIN#ID`."""
    records: Sequence[Record]
    unread: Sequence[Note] = ()
    notes: Sequence[Note] = ()
    """What the reader had to leave out of a record, or to change."""
    milestones: Mapping[str, str | None] = field(default_factory=dict)
    """Due dates, by title."""
    origin_is_a_guess: bool = False
    """It is a name that can change, such as a file's, so the records decide whether this source is known."""
    quiet: bool = True
    """The commit routes nothing, wakes nobody and sends no notice."""
    trusts_source: bool = True
    """An item that no import made is taken for a record's if its `source` says so, which any commit can arrange."""

    def source(self, record_id: str) -> str:
        return f"{self.kind}:{self.origin}#{record_id}" if self.origin else f"{self.kind}:{record_id}"


@dataclass
class Tally:
    board: str
    created: int = 0
    updated: int = 0
    unchanged: int = 0
    comments: int = 0
    links: int = 0
    members: list[str] = field(default_factory=list)
    """The handles of those who were added."""
    columns: dict[str, str] = field(default_factory=dict)
    """The column that each of the source's statuses went to."""
    skipped: list[Note] = field(default_factory=list)
    """Every record that did not come over."""
    notes: list[Note] = field(default_factory=list)
    """Parts of a record that did not come over as they were."""
