"""The keys of each kind of file, in their fixed order."""

from mustered.files.document import Document
from mustered.files.frontmatter import Layout
from mustered.files.paths import Kind
from mustered.model.item_fields import FIELDS, FieldKind

_RARE = frozenset(field.key for field in FIELDS if not field.always)

ITEM = Layout(
    order=tuple(field.key for field in FIELDS),
    optional=_RARE,
    sets=frozenset(field.key for field in FIELDS if field.kind is FieldKind.WORDS),
    # Git slides a new line and its blank down onto the next field, where it conflicts with an edit there.
    tight=_RARE | {"created_by", "created"},
)
COMMENT = Layout(order=("author", "created"), tight=frozenset(("created",)))
MEMBER = Layout(
    order=("id", "name", "role", "emails", "github", "skills", "away_until", "delegate"),
    optional=frozenset(("away_until", "delegate")),
    sets=frozenset(("emails", "skills")),
)
BOARD = Layout(order=("name", "plan_first", "created_by", "columns"), optional=frozenset(("plan_first",)))
MILESTONE = Layout(order=("title", "due"))
VALUES = Layout(free_keys=True)
SETTINGS = Layout(
    order=("format", "name", "branch", "timezone", "quiet_period", "chat_agent", "limits", "leader"),
    optional=frozenset(("chat_agent", "limits", "leader")),
)
RECURRING = Layout(
    order=(
        *("title", "schedule", "timezone", "paused", "skip_while_open"),
        *("status", "assignee", "skill", "priority", "milestone", "labels", "parent"),
    ),
    sets=frozenset(("labels",)),
)
_ROUTINE_KEYS = (
    *("agent", "schedule", "timezone", "paused", "skill", "sandbox", "sentry"),
    *("iterations", "goal", "rounds", "notify", "checks"),
)
ROUTINE = Layout(
    order=_ROUTINE_KEYS,
    optional=frozenset(_ROUTINE_KEYS[1:]),
    sets=frozenset(("notify",)),
    blocks=frozenset(("checks",)),
)
_RECEIPT_KEYS = (
    *("agent", "item", "errand", "round", "runtime", "provider", "model", "fallback", "outcome"),
    *("started", "ended", "seconds", "steps", "tokens", "cached_tokens", "cost"),
    *("briefed_from", "link", "sentry", "unchanged", "why", "hypothesis", "findings", "decisions", "checks"),
)
RECEIPT = Layout(
    order=_RECEIPT_KEYS,
    optional=frozenset(_RECEIPT_KEYS),
    tight=frozenset(_RECEIPT_KEYS),
    blocks=frozenset(("decisions", "checks")),
)
_PROOF_KEYS = (
    *("item", "landed", "repository", "branch", "pull", "release", "author", "reviewer", "runs"),
    *("head", "base", "commit", "tree", "before", "after", "reverts"),
    *("checked", "checked_tree", "sandboxed", "setup", "checks", "digest"),
)
PROOF = Layout(
    order=_PROOF_KEYS, optional=frozenset(_PROOF_KEYS), tight=frozenset(_PROOF_KEYS), blocks=frozenset(("checks",))
)
_REVIEW_KEYS = (
    *("author", "agent", "created", "item", "repository", "pull", "commit", "verdict", "review", "thread", "resolved"),
    *("path", "side", "start_line", "line", "base", "old_path", "context", "forge_id"),
)
REVIEW = Layout(order=_REVIEW_KEYS, optional=frozenset(_REVIEW_KEYS), tight=frozenset(_REVIEW_KEYS))
PROSE = Layout(order=("name", "description"))

_BY_KIND = {
    Kind.ITEM: ITEM,
    Kind.LOOSE_ITEM: ITEM,
    Kind.COMMENT: COMMENT,
    Kind.LOOSE_COMMENT: COMMENT,
    Kind.MEMBER: MEMBER,
    Kind.RECEIPT: RECEIPT,
    Kind.PROOF: PROOF,
    Kind.REVIEW: REVIEW,
    Kind.LOOSE_REVIEW: REVIEW,
    Kind.ROUTINE: ROUTINE,
    Kind.RECURRING: RECURRING,
    Kind.BOARD: BOARD,
    Kind.MILESTONE: MILESTONE,
    Kind.VALUES: VALUES,
    Kind.SETTINGS: SETTINGS,
    Kind.TOMBSTONE: ITEM,
    Kind.FORWARD: ITEM,
    Kind.DEPARTED: MEMBER,
}


def parse(kind: Kind, data: bytes) -> Document:
    quoting = kind in (Kind.COMMENT, Kind.LOOSE_COMMENT, Kind.REVIEW, Kind.LOOSE_REVIEW)
    return Document.parse(data, _BY_KIND.get(kind, PROSE), fenced=kind is not Kind.SETTINGS, quoting=quoting)
