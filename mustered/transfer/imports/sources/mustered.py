"""Another workspace's JSON export. Its files come over as they are, but grant no role and start no work."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from propcache.api import cached_property

from mustered.files import content, layouts, paths
from mustered.files.document import Document
from mustered.files.items import read_item
from mustered.files.organization import read_member, read_values
from mustered.files.paths import Kind, Place
from mustered.files.yaml_values import Bare, Value
from mustered.model import input_limits
from mustered.model.errors import Invalid, NotFound, Refused, suggest
from mustered.model.frozen import frozen
from mustered.model.items import Item, LinkKind
from mustered.model.members import Role
from mustered.model.names import new_id
from mustered.registry.uploads import Spool
from mustered.rules.permissions import Permission, require
from mustered.store.git.objects import Blob, blob_id
from mustered.store.index import lists
from mustered.store.progress import Progress
from mustered.store.transaction import Transaction
from mustered.tracker.team import members
from mustered.transfer.exports import actions as exporting
from mustered.transfer.exports import json_document
from mustered.transfer.exports.actions import ExportedFile
from mustered.transfer.imports import earlier_imports, people, reimport
from mustered.transfer.imports.earlier_imports import Entry
from mustered.transfer.imports.import_inputs import Choices, Source
from mustered.transfer.imports.source_records import IMPORTED, Note, Tally

_KIND = "mustered"
# Windows also calls `.git` by its short name, and macOS ignores some characters.
_PATH_PART = re.compile(r"(?!\.\.?\Z|(?i:git~1)|[\u200c-\u206f\ufeff]+\.)[^\x00-\x1f\\\ud800-\udfff]+")
_HIGHEST_NUMBER = 100_000_000
_NAME_BYTES = 255
_LARGE_BYTES = 32 * 1024
_PAUSED = {"paused": Bare("true")}
_OF_AN_ITEM = (Kind.COMMENT, Kind.REVIEW, Kind.ATTACHMENT, Kind.TOMBSTONE)


@frozen
class Files:
    files: Mapping[str, Callable[[], bytes]]
    """Each waits on disk until it is asked for."""
    unread: Sequence[Note]
    encrypted: Set[str]
    dry_run: bool

    def apply(self, tx: Transaction, board: str | None, choices: Choices, progress: Progress) -> Tally:
        """`board` picks one of the export's boards. Each keeps its key, so that every reference stays true."""
        require(tx.actor, Permission.ADMIN, "import boards and members")
        if choices.columns or choices.people:
            raise Invalid("a Mustered export brings its own columns and members", hint="import it without choosing any")
        places = {path: place for path in self.files if (place := paths.classify(path))}
        keys, only = [p.key for p in places.values() if p.kind is Kind.BOARD], board and board.strip().upper()
        if only and only not in keys:
            raise NotFound(f"the export has no board {only}, and a board keeps its key", hint=suggest(only, keys))
        files = {path: self.files[path] for path in exporting.travelling(self.files, only or None)}
        tally = Tally(only or ", ".join(keys), skipped=list(self.unread))
        return _Import(tx, self, tally).run(files, places, progress)


def read(source: Source) -> Files:
    assert source.spool
    held, files, rest = Spool(), {}, {}
    try:
        for key, value in json_document.parts(source.spool.file, "mustered_export", "files", "left_out", "encrypted"):
            if key == "mustered_export" and value != exporting.VERSION:
                raise Invalid(f"{source.name} is an export of version {value}", hint="upgrade Mustered")
            if key == "files":
                start = held.size
                files[value["path"]] = partial(
                    held.read_at, start, held.write(exporting.content(ExportedFile(**value)))
                )
            else:
                rest[key] = value
        del rest["mustered_export"]
        faults = dict(_path_faults(list(files)))
        unread = [Note(str(reason), "the export left it out") for reason in rest.get("left_out", ())]
        encrypted = frozenset(rest.get("encrypted", ()))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f" ({error})" if isinstance(error, json_document.Malformed) else ""
        raise Invalid(f"{source.name} is not a Mustered export{cause}", hint="make one with: mustered export") from None
    if not files:
        raise Invalid(f"{source.name} was exported without its files", hint="export it again, with them")
    unread += [Note(ascii(path).strip("'")[:200], fault) for path, fault in faults.items()]
    sound = {path: load for path, load in files.items() if path not in faults}
    return Files(sound, unread, encrypted, source.dry_run)


def _path_faults(given: Sequence[str]) -> Iterator[tuple[str, str]]:
    folders = {path[: slash.start()] for path in given for slash in re.finditer("/", path[:4096])}
    for path in given:
        parts = path.split("/")
        is_plain = all(_PATH_PART.fullmatch(part) and len(part.encode()) <= _NAME_BYTES for part in parts)
        if not is_plain or len(path) > 2 * _NAME_BYTES or path in folders:
            yield path, "no file can have this name"
        elif not exporting.travels(path, None):
            yield path, "it is no part of a board"


class _Import:
    def __init__(self, tx: Transaction, batch: Files, tally: Tally) -> None:
        self.tx, self.batch, self.tally = tx, batch, tally
        self.was = earlier_imports.read(tx.objects, tx.base, exporting.OWN_LEDGER, _KIND, "")
        self.now = replace(self.was, entries=dict(self.was.entries))
        self.in_use = lists.boards_in_use(tx.view)
        self.files: dict[str, bytes | None] = {}
        self.stored: dict[str, Blob | None] = {}
        """Large attachments, which go into the repository one by one."""
        self.rivals: list[tuple[Item, Document]] = []
        """Items whose number is another's here."""
        self.refused: set[str] = set()
        """The ids of items that did not come over."""
        self.changed: set[str] = set()

    def run(self, files: Mapping[str, Callable[[], bytes]], places: Mapping[str, Place], progress: Progress) -> Tally:
        tx, tally = self.tx, self.tally
        order = sorted(files, key=lambda path: _precedence(places.get(path)))
        tx.filters.names(order)  # Git is asked about them all at once.
        for n, path in enumerate(order):
            progress("Converting", n, len(order))
            with self._told(path):
                self._take(path, places.get(path), files[path]())
        tx.write(self.files, lambda done, total: progress("Indexing", done, total))
        tx.place(tx.base, self.stored)
        for item, doc in self.rivals:
            name = replace(item.name, number=tx.numbers.take(item.name.key))
            tx.write({paths.item(name): tx.revised(doc, {"formerly": [*item.formerly, item.ref]})})
            tally.notes.append(Note(item.ref, f"another item has this number here, so it is {name.ref}"))
        earlier_imports.write(tx, self.was, self.now)
        tally.updated = len(self.changed)
        tally.unchanged -= tally.updated
        tx.say(tally.board or "Mustered", f"import an export: {tally.created} new, {tally.updated} updated")
        tx.keep_quiet(_KIND)
        tx.settle_all = False
        return tally

    @contextmanager
    def _told(self, path: str) -> Iterator[None]:
        try:
            yield
        except (Invalid, Refused) as error:
            self.tally.skipped.append(Note(path, error.message))
            if (place := paths.classify(path)) and place.kind is Kind.ITEM and not self.tx.view.matching(place.key):
                self.refused.add(place.key)

    def _take(self, path: str, place: Place | None, data: bytes) -> None:
        if len(data) > input_limits.ATTACHMENT_BYTES:
            raise Invalid(f"it is larger than the limit of {input_limits.in_words(input_limits.ATTACHMENT_BYTES)}")
        self.tx.mask.refuse("it", data.decode(errors="replace"), by_agent=False)
        if path in self.batch.encrypted and not self.tx.filters.encrypts(path):
            raise Refused("it was encrypted there, and .gitattributes gives it no such filter here")
        if place and place.name and place.name.number > _HIGHEST_NUMBER:
            raise Invalid("its number is so high that the board would run out of them")
        if place is None:
            earlier_imports.add(earlier_imports.Ledger("", "", ""), path, data)
            # What earlier imports brought to a board holds only for that board's own items.
            if PurePosixPath(path).parts[1] not in self.in_use:
                self.files[path] = data
        elif place.kind is Kind.ITEM:
            self._item(path, place, layouts.parse(place.kind, data))
        elif place.kind in (Kind.LOOSE_ITEM, Kind.LOOSE_COMMENT):
            raise Invalid("it was not filed yet when the export was made")
        elif place.kind in (Kind.MEMBER, Kind.DEPARTED):
            self._member(place, layouts.parse(place.kind, data))
        elif place.kind in _OF_AN_ITEM:
            self._beside_item(path, place, data)
        elif place.kind is Kind.VALUES:
            self._values(path, data)
        else:
            self._shared(path, place, data)

    def _item(self, path: str, place: Place, doc: Document) -> None:
        view, item = self.tx.view, read_item(path, place, doc).item
        theirs = {key: value for key, value in doc.fields.to_dict().items() if key != "hold"} | {
            reimport.BODY: doc.body
        }
        theirs |= {key: doc.words(key) for key in layouts.ITEM.sets}
        entry, marks = self.was.entries.get(item.id), reimport.marks(theirs)
        if self.now.entries.get(item.id) is not entry:
            raise Invalid("another file of the export has its id")
        if here := next(iter(view.matching(item.id)), None):
            self.tally.unchanged += 1
            self._update(here, entry, theirs, doc)
        elif entry:
            raise Refused("it was deleted here")
        else:
            self._create(item, doc)
        self.now.entries[item.id] = Entry(item.id, marks, {})

    def _create(self, item: Item, doc: Document) -> None:
        view = self.tx.view
        data = self.tx.revised(doc, self._hold(item, item.status))
        if len(data) > input_limits.FRONTMATTER_BYTES:
            layouts.parse(Kind.ITEM, data)  # The hold may have taken it past a limit.
        self.files |= dict.fromkeys(file.path for file in view.tombstones(item.id))
        if view.matching(item.ref) or any(file.key != item.id for file in view.tombstones(item.ref)):
            self.rivals.append((item, layouts.parse(Kind.ITEM, data)))
        else:
            self.files[item.path] = data
        self.tally.created += 1
        self.tally.links += sum(len(item.links(kind)) for kind in LinkKind)

    def _update(self, here: Item, entry: Entry | None, theirs: Mapping[str, Value], given: Document) -> None:
        doc = self.tx.document(here.path)
        if entry is None:
            if doc.to_bytes() != given.to_bytes():
                self.tally.notes.append(Note(here.ref, "it is here already, and stays as it is"))
            return
        changes, clashes = reimport.merge(here, doc, entry.fields, theirs)
        if changes.keys() & {"status", "assignee"}:
            changes |= self._hold(here, str(changes.get("status", here.status)))
        if changes:
            self.files[here.path] = reimport.revised(self.tx, doc, changes)
            self.changed.add(here.id)
        if clashes:
            self.tally.notes.append(Note(here.ref, f"{', '.join(clashes)} changed on both sides, and it keeps its own"))

    def _hold(self, item: Item, status: str) -> dict[str, Value]:
        board = self.tx.view.boards.get(item.board)
        if board is None:
            raise Invalid(f"there is no board {item.board}")
        if board.find(status) is None and item.board in self.in_use:
            raise Invalid(f"{board.key} has no column “{status}” here")
        if board.find(status) == board.done:
            return {"hold": None} if item.hold == IMPORTED and status != item.status else {}
        return {} if item.hold else {"hold": IMPORTED}

    def _beside_item(self, path: str, place: Place, data: bytes) -> None:
        is_here = bool(self.tx.view.matching(place.key))
        if place.key in self.refused:
            raise Refused("its item did not come over")
        if place.kind is Kind.TOMBSTONE and is_here:
            self.tally.notes.append(Note(path, "it was deleted there, and stays here"))
        elif self._put(path, place, data):
            self.tally.comments += place.kind is Kind.COMMENT
            self.changed |= {place.key} if is_here and place.key in self.now.entries else set()

    def _shared(self, path: str, place: Place, data: bytes) -> None:
        path = self.tx.view.path_of(place.kind, place.key, path)
        is_timed = place.kind in (Kind.ROUTINE, Kind.RECURRING)
        written = self.tx.revised(layouts.parse(place.kind, data), _PAUSED) if is_timed else data
        is_unused = place.kind is Kind.BOARD and place.key not in self.in_use
        may_replace = is_unused or (place.kind is not Kind.BOARD and self._is_starter(path))
        if self._put(path, place, written, may_replace=may_replace) and written != data and is_timed:
            self.tally.notes.append(Note(path, "it is paused until someone resumes it"))
        if place.kind is Kind.BOARD and path in self.files:
            self.tx.write({path: self.files.pop(path)})

    def _values(self, path: str, data: bytes) -> None:
        """Each value comes over unless it was set, changed or deleted here."""
        here = layouts.parse(Kind.VALUES, self.tx.read(path) or data)
        own, theirs = read_values(here), read_values(layouts.parse(Kind.VALUES, data))
        ours, marks = ({key: earlier_imports.digest(text) for key, text in each.items()} for each in (own, theirs))
        base = entry.fields if (entry := self.was.entries.get(path)) else {}
        news = [key for key in {**marks, **base} if marks.get(key) not in (base.get(key), ours.get(key))]
        if kept := [key for key in news if ours.get(key) != base.get(key)]:
            self.tally.notes.append(Note(path, f"these stay as they are here: {', '.join(kept)}"))
        if self._is_starter(path) or not (entry or self.tx.read(path)):
            self.files[path] = data
        elif changes := {key: theirs.get(key) for key in news if key not in kept}:
            self.tx.write({path: self.tx.revised(here, changes)})
        self.now.entries[path] = Entry("", {**marks}, {})

    def _put(self, path: str, place: Place, data: bytes, *, may_replace: bool = False) -> bool:
        """Writes a file that is new, or that changed at the source only."""
        content.read(path, place, data)
        stored = self.tx.filters.clean({path: data})[path] or b""
        found, entry, wanted = self.tx.objects.blob(self.tx.base, path), self.was.entries.get(path), blob_id(stored)
        if not found and any(self.tx.objects.blob(self.tx.base, str(p)) for p in PurePosixPath(path).parents[:-1]):
            raise Invalid("a file has the name of its folder")
        here, before = found and found.id, entry and entry.item
        self.now.entries[path] = Entry(wanted, {}, {})
        if wanted in (here, before):
            return False
        if here != before and not may_replace:
            self.tally.notes.append(Note(path, "it differs here, and stays as it is"))
            return False
        if place.kind is not Kind.ATTACHMENT or len(data) < _LARGE_BYTES:
            self.files[path] = data
        elif not self.batch.dry_run:
            self.stored[path] = self.tx.objects.store(stored, like=found)
        return True

    def _member(self, place: Place, doc: Document) -> None:
        """An id is what keys, sign-ins and connections belong to, so none comes over."""
        view, handle = self.tx.view, place.key
        given, here = read_member(handle, doc, new=True), view.members.get(handle)
        path, is_known = view.path_of(Kind.MEMBER, handle, paths.member(handle)), bool(view.files(Kind.MEMBER, handle))
        is_starter = here and here.is_agent and given.is_agent and place.kind is Kind.MEMBER and self._is_starter(path)
        if path in self.was.entries or (is_known and not is_starter):
            return
        emails, github = people.free_addresses(view, handle, given.emails, given.github)
        own: dict[str, Value] = {"id": here.id if here else new_id(members.MEMBER_ID_CHARS), "emails": emails}
        own |= {"role": Role.AGENT if given.is_agent else Role.MEMBER, "github": github}
        data = self.tx.revised(doc.with_fields(doc.fields.remove("email")), own)
        if place.kind is Kind.DEPARTED:
            self.files |= {} if handle in view.departed else {paths.tombstone(path): data}
            return
        self.tx.write({**dict.fromkeys(file.path for file in view.files(Kind.DEPARTED, handle)), path: data})
        self.now.entries[path] = Entry("", {}, {})
        self.tally.members += [] if here else [handle]
        if given.role in (Role.OWNER, Role.ADMIN):
            self.tally.notes.append(Note(handle, f"was an {given.role}, and is a member until an owner says otherwise"))

    def _is_starter(self, path: str) -> bool:
        """Whether a file is still as the workspace was founded with."""
        first = self.tx.objects.blob(self._founding, path)
        return first is not None and first == self.tx.objects.blob(self.tx.base, path)

    @cached_property
    def _founding(self) -> str | None:
        """In a shallow clone, the oldest commit is not the founding one."""
        if self.tx.objects.repo.is_shallow:
            return None
        return next(self.tx.objects.creations(self.tx.base, paths.SETTINGS), None)


def _precedence(place: Place | None) -> int:
    """Boards come before their items, and items before their comments."""
    if place is None or place.kind in (*_OF_AN_ITEM, Kind.DEPARTED):
        return 2
    return int(place.kind is Kind.ITEM)
