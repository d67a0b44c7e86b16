"""Reading any workspace file into its typed value."""

from functools import lru_cache
from typing import TypeAlias

from mustered.files import layouts
from mustered.files.document import Document, clean_body, decode
from mustered.files.errors import Incomplete, Unreadable
from mustered.files.items import ItemFile, check_shape, read_comment, read_item
from mustered.files.milestones import read_milestone
from mustered.files.organization import read_board, read_member, read_settings, read_values
from mustered.files.paths import Kind, Place
from mustered.files.proofs import read_proof
from mustered.files.receipts import read_receipt
from mustered.files.recurring_tasks import read_recurring
from mustered.files.reviews import read_remark, remark_in
from mustered.files.routines import read_routine
from mustered.model.boards import Board
from mustered.model.items import Comment
from mustered.model.members import Member
from mustered.model.milestones import Milestone
from mustered.model.proofs import Proof
from mustered.model.recurring_tasks import Recurring
from mustered.model.reviews import Remark
from mustered.model.routines import Routine
from mustered.model.runs import Receipt
from mustered.model.settings import Settings

Content: TypeAlias = (
    ItemFile
    | Comment
    | Member
    | Board
    | Milestone
    | Settings
    | Routine
    | Recurring
    | Receipt
    | Proof
    | Remark
    | dict[str, str]
    | str
    | None
)

OPAQUE = (Kind.ATTACHMENT, Kind.TOMBSTONE, Kind.DEPARTED, Kind.FORWARD, Kind.TEMPLATE)
"""Kinds whose name says all that Mustered needs."""

_KEPT_BYTES = 10_000
_MISPLACED = {
    "boards": ("this file is in no board's folder", "move it to boards/KEY/, where KEY is the board's key in capitals"),
    "members": ("the file name is not a handle", "name it with letters, digits, - and _ only"),
}


def read(path: str, place: Place, data: bytes) -> Content:
    """Raises Unreadable. A file that awaits adoption is checked, and has no value yet."""
    is_kept = place.kind in (Kind.ITEM, Kind.COMMENT, Kind.BOARD) and len(data) < _KEPT_BYTES
    return (_kept if is_kept else _read)(path, place, data)


def _read(path: str, place: Place, data: bytes) -> Content:
    if place.kind in OPAQUE:
        return None
    if place.kind is Kind.MISPLACED:
        raise Unreadable(1, *_MISPLACED[place.key])
    if place.kind in (Kind.GUIDELINES, Kind.SKILL, Kind.NOTES):
        return clean_body(decode(data))
    doc = layouts.parse(place.kind, data)
    try:
        return _typed(path, place, doc)
    except Incomplete as error:
        error.point_at_typo(doc.lines)
        raise


def _typed(path: str, place: Place, doc: Document) -> Content:
    match place.kind:
        case Kind.ITEM:
            return read_item(path, place, doc)
        case Kind.LOOSE_ITEM:
            check_shape(doc)
        case Kind.COMMENT:
            return read_comment(path, place, doc)
        case Kind.RECEIPT:
            return read_receipt(place.key, doc)
        case Kind.PROOF:
            return read_proof(path, doc)
        case Kind.REVIEW:
            return read_remark(path, place, doc)
        case Kind.LOOSE_REVIEW:
            remark_in(doc)
        case Kind.ROUTINE:
            return read_routine(place, doc)
        case Kind.RECURRING:
            return read_recurring(place, doc)
        case Kind.MEMBER:
            return read_member(place.key, doc)
        case Kind.BOARD:
            return read_board(place.key, doc)
        case Kind.MILESTONE:
            return read_milestone(place, doc)
        case Kind.VALUES:
            return read_values(doc)
        case Kind.SETTINGS:
            return read_settings(doc)
    return None


_kept = lru_cache(maxsize=256)(_read)
"""The daemon reads the files of each commit again, as they were before and after."""
