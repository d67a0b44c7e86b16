"""Where each thing lives in a workspace, and what a path means."""

import posixpath
import re
from datetime import datetime
from enum import StrEnum

from mustered.model.frozen import frozen
from mustered.model.names import BOARD_KEY, HANDLE, ID, ItemName, as_skill, leading_ref, link_ref

SETTINGS = "mustered.yml"
ORGANIZATION = "organization"
DELETED = ".deleted"
PROOFS = ("proofs", "mustered-proofs")
"""The second is for a repository in which the first name is taken."""
REVIEWS = ("reviews", "mustered-reviews")

_COMMENT = re.compile(rf"(\d{{8}}T\d{{6}}Z)-(.+)\.({ID})\.md")
_PROOF = re.compile(rf"({ID})\.[0-9a-f]{{12}}\.md")
_MARKDOWN = (".md", ".markdown")


class Kind(StrEnum):
    SETTINGS = "settings"
    MEMBER = "member"
    DEPARTED = "departed"
    GUIDELINES = "guidelines"
    SKILL = "skill"
    BOARD = "board"
    VALUES = "values"
    MILESTONE = "milestone"
    ITEM = "item"
    TOMBSTONE = "tombstone"
    FORWARD = "forward"
    COMMENT = "comment"
    ATTACHMENT = "attachment"
    LOOSE_ITEM = "loose_item"
    LOOSE_COMMENT = "loose_comment"
    ROUTINE = "routine"
    NOTES = "notes"
    RECURRING = "recurring"
    RECEIPT = "receipt"
    PROOF = "proof"
    REVIEW = "review"
    """A review, or anything that was said in a pull request's thread."""
    LOOSE_REVIEW = "loose_review"
    TEMPLATE = "template"
    MISPLACED = "misplaced"


SIGNED = (Kind.COMMENT, Kind.REVIEW)
"""Their file's name gives a time, an author and an id, and they belong to an item."""


@frozen
class Place:
    """What a path holds. `key` says whose: a handle, board key, skill, or an item's id or bare reference."""

    kind: Kind
    key: str = ""
    board: str = ""
    name: ItemName | None = None


def classify(path: str) -> Place | None:
    """None for a file that means nothing to Mustered."""
    *folders, file = path.split("/")
    stem, extension = posixpath.splitext(file)
    if path == SETTINGS:
        return Place(Kind.SETTINGS)
    if folders == ["guidelines", ".template"]:
        return Place(Kind.TEMPLATE, stem)
    if not folders or stem.lower() == "readme" or any(part.startswith(".") for part in (*folders, file)):
        return None
    markdown = extension.lower() in _MARKDOWN
    match folders:
        case ["members"] if markdown or extension == DELETED:
            if not re.fullmatch(HANDLE, stem.lower()):
                return Place(Kind.MISPLACED, "members")
            return Place(Kind.MEMBER if markdown else Kind.DEPARTED, stem.lower())
        case ["guidelines"] if markdown:
            return Place(Kind.GUIDELINES, ORGANIZATION if stem.lower() == ORGANIZATION else stem.upper())
        case ["skills"] if markdown or extension.lower() == ".txt":
            return Place(Kind.SKILL, as_skill(stem))
        case ["skills", skill] if file == "SKILL.md":
            return Place(Kind.SKILL, as_skill(skill))
        case ["routines"] if markdown:
            return Place(Kind.ROUTINE, stem.lower())
        case ["routines", routine] if file == "notes.md":
            return Place(Kind.NOTES, routine.lower())
        case ["runs", _, _, _] if markdown:
            return Place(Kind.RECEIPT, stem)
        case [top, _] if top in PROOFS and (match := _PROOF.fullmatch(file)):
            return Place(Kind.PROOF, match[1])
        case [top, shard, item_id] if (
            top in REVIEWS and markdown and shard == item_id[:2] and re.fullmatch(ID, item_id)
        ):
            return Place(Kind.REVIEW if _COMMENT.fullmatch(file) else Kind.LOOSE_REVIEW, item_id)
        case [top, ref] if top in REVIEWS and markdown and re.fullmatch(rf"{BOARD_KEY}-[1-9][0-9]{{0,8}}", ref.upper()):
            return Place(Kind.LOOSE_REVIEW, ref.upper())
        case ["boards", key, *below] if re.fullmatch(BOARD_KEY, key.upper()):
            return _in_board(key, below, file)
        case ["boards", *_] if markdown:
            return Place(Kind.MISPLACED, "boards")
    return None


def _in_board(folder: str, below: list[str], file: str) -> Place | None:
    board = folder.upper()
    stem, extension = posixpath.splitext(file)
    markdown = extension.lower() in _MARKDOWN
    if not below and file in ("board.md", "values.md"):
        if folder != board:
            return Place(Kind.MISPLACED, "boards")
        return Place(Kind.BOARD if file == "board.md" else Kind.VALUES, board, board)
    if below[:1] == ["recurring"]:
        return Place(Kind.RECURRING, f"{board}/{stem.lower()}", board) if markdown else None
    if [part.lower() for part in below] == ["milestones"] and not ItemName.parse(stem):
        return Place(Kind.MILESTONE, f"{board}/{stem.lower()}", board) if markdown else None
    if extension == ".moved" and (name := ItemName.parse(stem.rpartition(".")[0])):
        return Place(Kind.FORWARD, name.id, board, name)
    name = ItemName.parse(stem)
    if name and extension in (".md", DELETED):
        return Place(Kind.ITEM if markdown else Kind.TOMBSTONE, name.id, board, name)
    for part in reversed(below):
        if owner := ItemName.parse(part):
            kind = Kind.COMMENT if _COMMENT.fullmatch(file) else Kind.LOOSE_COMMENT
            return Place(kind if markdown else Kind.ATTACHMENT, owner.id, board, owner)
        if markdown and re.fullmatch(rf"{board}-[0-9]{{1,9}}", part.upper()):
            return Place(Kind.LOOSE_COMMENT, link_ref(part), board)
    return Place(Kind.LOOSE_ITEM, "", board) if markdown else None


def claimed_number(path: str, place: Place) -> tuple[str, int] | None:
    """The number that a file keeps from being given out again."""
    if place.name:
        return place.name.key, place.name.number
    ref = leading_ref(posixpath.basename(path)) if place.kind is Kind.LOOSE_ITEM else None
    return ref if ref and ref[0] == place.board else None


def comment_parts(path: str) -> tuple[str, str, str]:
    """The time, author and id in a comment's file name."""
    match = _COMMENT.fullmatch(posixpath.basename(path))
    assert match
    return match[1], match[2], match[3]


def item_folder(name: ItemName) -> str:
    return f"boards/{name.key}/items/{name.number // 100 * 100:04d}/{name}"


def item(name: ItemName) -> str:
    return item_folder(name) + ".md"


def tombstone(path: str) -> str:
    """A deleted file's bytes stay under this name, so git never takes a similar new file for its rename."""
    return posixpath.splitext(path)[0] + DELETED


def forward(path: str, blob_id: str) -> str:
    """A renumbered file's bytes stay under its old name, for the same reason as a tombstone's.

    The name holds their id, so an edit that git merged into this file shows as a mismatch.
    """
    stem = posixpath.splitext(path)[0]
    return f"{stem.rpartition('.')[0] if path.endswith('.moved') else stem}.{blob_id[:12]}.moved"


def comment(folder: str, written: datetime, author: str, comment_id: str) -> str:
    return f"{folder}/{written:%Y%m%dT%H%M%SZ}-{author}.{comment_id}.md"


def member(handle: str) -> str:
    return f"members/{handle}.md"


def board(key: str) -> str:
    return f"boards/{key}/board.md"


def values(key: str) -> str:
    return f"boards/{key}/values.md"


def milestone(key: str, name: str) -> str:
    return f"boards/{key}/milestones/{name}.md"


def guidelines(key: str) -> str:
    return f"guidelines/{key}.md"


def template(key: str) -> str:
    """The template as a board's guidelines last took it, which is the base for merging in a newer one."""
    return f"guidelines/.template/{key}.md"


def skill(name: str) -> str:
    return f"skills/{name}.md"


def routine(name: str) -> str:
    return f"routines/{name}.md"


def notes(routine_name: str) -> str:
    return f"routines/{routine_name}/notes.md"


def recurring(key: str, name: str) -> str:
    return f"boards/{key}/recurring/{name}.md"


def receipt(run_id: str, started: datetime) -> str:
    return f"runs/{started:%Y/%m/%d}/{run_id}.md"


def review_folder(item_id: str, top: str = REVIEWS[0]) -> str:
    """By the item's permanent id, so no renumbering or move to another board touches it."""
    return f"{top}/{item_id[:2]}/{item_id}"


def review(item_id: str, written: datetime, author: str, remark_id: str, top: str = REVIEWS[0]) -> str:
    return comment(review_folder(item_id, top), written, author, remark_id)


def proof(item_id: str, after: str, folder: str = PROOFS[0]) -> str:
    """By the item's permanent id and the commit that landed, so no renumbering moves it and no two collide."""
    return f"{folder}/{item_id[:2]}/{item_id}.{after[:12]}.md"
