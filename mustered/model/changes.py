"""The timeline: what each commit changed, in the board's own words."""

from enum import StrEnum

from mustered.model.frozen import frozen


class Topic(StrEnum):
    ITEM = "item"
    BOARD = "board"
    VALUE = "value"
    MILESTONE = "milestone"
    MEMBER = "member"
    GUIDELINES = "guidelines"
    SKILL = "skill"
    SETTINGS = "settings"
    ROUTINE = "routine"
    NOTES = "notes"
    RECURRING = "recurring"
    RUN = "run"
    PROOF = "proof"
    FILE = "file"
    """A file that is not part of the board. Reviews list these; the timeline does not."""


class Verb(StrEnum):
    CREATED = "created"
    CHANGED = "changed"
    COMMENTED = "commented"
    REVIEWED = "reviewed"
    """Something new was said on a pull request: a review, a line comment, a reply, or that a thread is resolved."""
    DELETED = "deleted"
    BROKE = "broke"
    FIXED = "fixed"


@frozen
class Change:
    topic: Topic
    verb: Verb
    subject: str
    """An item's reference, a member's handle, a board's key, and so on."""
    text: str
    field: str | None = None
    old: str | None = None
    new: str | None = None
    board: str | None = None
    item_id: str | None = None
    parent: str | None = None
    """The id of the item's issue, or its reference where the link was bare."""
    title: str | None = None
    author: str | None = None
    """Who wrote a comment or an item. The daemon commits hand-written ones in their author's stead."""

    @property
    def is_signed(self) -> bool:
        """Whether it adds words that name their own author."""
        return self.verb in (Verb.COMMENTED, Verb.REVIEWED)


@frozen
class Actor:
    name: str
    """A member's handle, or the name in the commit of someone who is no member."""
    email: str = ""
    is_agent: bool = False


@frozen
class Entry:
    """One actor's changes in one commit."""

    commit: str
    time: str
    actor: Actor
    changes: tuple[Change, ...]
    action_id: str | None = None
    run: str | None = None
    merged_by: str | None = None
