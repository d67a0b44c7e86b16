"""The export: one JSON document, which the spreadsheet and the static site are made from."""

import base64
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Annotated, Any

from mustered.files import paths
from mustered.files.paths import Kind
from mustered.model.boards import Board, Stage
from mustered.model.frozen import frozen
from mustered.model.names import BOARD_KEY, ID
from mustered.model.problems import Problem
from mustered.model.times import stamp
from mustered.registry.action import Doc, Json, action, to_json
from mustered.rules.permissions import Permission
from mustered.store.conditions import having
from mustered.store.git.filters import Filters, Unfiltered
from mustered.store.git.objects import Objects
from mustered.store.index import lists
from mustered.store.index.snapshot import Snapshot
from mustered.store.session import Session
from mustered.store.workspace import Workspace
from mustered.tracker import shapes
from mustered.tracker.modes import AT
from mustered.tracker.shapes import ItemDetail

VERSION = 1
OWN_LEDGER = "workspace"
"""Imports of exports are recorded under this name, which is no board's, so that record stays behind."""
_LEDGER = re.compile(rf"imports/({BOARD_KEY})/[a-z]+/[a-z0-9][a-z0-9.-]*/[0-9]+/[0-9]+\.{ID}\.jsonl")
_OF_THE_INSTALLATION = (Kind.SETTINGS, Kind.RECEIPT, Kind.PROOF, Kind.MISPLACED, Kind.FORWARD, Kind.LOOSE_REVIEW)
_OF_THE_TEAM = (Kind.MEMBER, Kind.DEPARTED)


@frozen
class ExportedColumn:
    id: str
    name: str
    stage: Stage


@frozen
class ExportedBoard:
    key: str
    name: str
    description: str
    columns: Sequence[ExportedColumn]


@frozen
class ExportedMember:
    handle: str
    name: str
    is_agent: bool


@frozen
class ExportedItem(ItemDetail):
    place: float
    """Its column shows the lowest first."""
    source: str | None


@frozen
class ExportedFile:
    """It has one of `text` and `base64`."""

    path: str
    text: str | None = None
    base64: str | None = None


@frozen
class Export:
    mustered_export: int
    name: str
    exported: str
    commit: str
    boards: Sequence[ExportedBoard]
    members: Sequence[ExportedMember]
    items: Sequence[ExportedItem]
    files: Sequence[ExportedFile]
    """What an import reads. The lists above say the same, in a form for other programs."""
    left_out: Sequence[str]
    encrypted: Sequence[str]
    """The paths of the files that the repository keeps encrypted, and that are in plain here."""
    problems: Sequence[Problem]


@action(Permission.PERSON, "GET /export", AT)
def export_workspace(
    session: Session,
    board: Annotated[str | None, Doc("One board's key. Every board unless given.")] = None,
    files: Annotated[bool, Doc("False leaves out the files, and such an export cannot be imported.")] = True,
) -> Export:
    """Export the boards as JSON that imports back. /api/export.csv gives a spreadsheet, /api/export.zip a site."""
    view = session.view
    only = view.board(board).key if board else None
    left_out, encrypted = list[str](), list[str]()
    return Export(
        mustered_export=VERSION,
        name=view.settings.name,
        exported=stamp(session.now),
        commit=view.head,
        boards=[_board(each) for each in view.boards.values() if only in (None, each.key)],
        members=[ExportedMember(each.handle, each.name, each.is_agent) for each in view.members.values()],
        items=list(_items(view, only)),
        files=list(_files(session.workspace, view.head, only, left_out, encrypted)) if files else [],
        left_out=left_out,
        encrypted=encrypted,
        problems=[problem for problem in view.problems() if only is None or travels(problem.path, only)],
    )


def travelling(files: Collection[str], board: str | None) -> list[str]:
    """Those that `travels` lets through, and the reviews of the items among them."""
    own = {path: paths.classify(path) for path in files if travels(path, board)}
    items = {place.key for place in own.values() if place and place.kind is Kind.ITEM}
    others = {path: paths.classify(path) for path in files if path not in own}
    return [
        *own,
        *(path for path, place in others.items() if place and place.kind is Kind.REVIEW and place.key in items),
    ]


def travels(path: str, board: str | None) -> bool:
    """Whether an export of one board, or of all, holds a file. An import takes no other."""
    if ledger := _LEDGER.fullmatch(path):
        return board in (None, ledger[1])
    place = paths.classify(path)
    if place is None or place.kind in _OF_THE_INSTALLATION:
        return False
    if place.kind is Kind.TEMPLATE and not (re.fullmatch(BOARD_KEY, place.key) and path == paths.template(place.key)):
        return False
    is_guidance = place.kind in (Kind.GUIDELINES, Kind.TEMPLATE)
    return board is None or place.kind in _OF_THE_TEAM or board == (place.key if is_guidance else place.board)


def _board(board: Board) -> ExportedBoard:
    columns = [ExportedColumn(column.id, column.name, board.stage(column)) for column in board.columns]
    return ExportedBoard(board.key, board.name, board.description, columns)


def _items(view: Snapshot, board: str | None) -> Iterator[ExportedItem]:
    wanted = having(board=board or ())
    places = dict(lists.positions(view, wanted))
    for item in view.items(wanted):
        more: dict[str, Any] = {"place": places[item.path], "source": item.source}
        yield ExportedItem(**vars(shapes.detail(view, item, comments=0)) | more)


def with_files(workspace: Workspace, export: Json, board: str | None) -> Json:
    """For an export that was made without them. They are read one by one as `files` is gone through."""
    only, more = export["boards"][0]["key"] if board else None, {"left_out": list[str](), "encrypted": list[str]()}
    return export | more | {"files": map(to_json, _files(workspace, export["commit"], only, **more))}


def _files(
    workspace: Workspace, commit: str, board: str | None, left_out: list[str], encrypted: list[str]
) -> Iterator[ExportedFile]:
    """It adds to the two lists as it goes."""
    objects = Objects(workspace.git_dir)
    filters = Filters(workspace, objects, commit, writing=False)
    everything = {delta.path: delta.new for delta in objects.diff(None, commit) if delta.new}
    blobs = {path: everything[path] for path in travelling(everything, board)}
    filters.fetch(blobs)
    for path, blob in blobs.items():
        if not blob.is_file:
            left_out.append(f"{path} is a link")
            continue
        try:
            data = filters.read(path, blob)
        except Unfiltered as error:
            left_out.append(error.message)
            continue
        if filters.encrypts(path):
            encrypted.append(path)
        try:
            yield ExportedFile(path, text=data.decode())
        except UnicodeDecodeError:
            yield ExportedFile(path, base64=base64.b64encode(data).decode())


def content(file: ExportedFile) -> bytes:
    return base64.b64decode(file.base64 or "", validate=True) if file.text is None else file.text.encode()
