"""Moving in from another tracker."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from mustered.model.errors import Invalid
from mustered.model.names import parse_choice
from mustered.registry.action import Doc, action
from mustered.registry.uploads import Spool, Upload
from mustered.rules.permissions import Permission, require
from mustered.store.progress import PROGRESS
from mustered.store.session import Session
from mustered.store.transaction import Transaction
from mustered.tracker.shapes import BoardKey
from mustered.transfer.imports import import_inputs, import_kinds, item_writer, origins
from mustered.transfer.imports.import_inputs import Choices, DateOrder, Source
from mustered.transfer.imports.import_kinds import KINDS
from mustered.transfer.imports.source_records import Batch, Tally

_CONTENT = (
    "The file's bytes, in base64. A folder is sent as a zip. "
    "Or send the file itself as the body, as application/octet-stream, and the other arguments in the query."
)


@dataclass
class Imported(Tally):
    commit: str | None = None
    """None after a dry run, and when nothing changed."""
    dry_run: bool = False


@action(Permission.ADMIN, "POST /imports")
def import_items(
    session: Session,
    kind: Annotated[str, Doc(f"One of: {', '.join(KINDS)}.")],
    source: Annotated[str, Doc("The file's name, or for github OWNER/NAME. No path is ever opened.")] = "",
    content: Annotated[str, Doc(_CONTENT)] = "",
    board: BoardKey = None,
    dry_run: Annotated[bool, Doc("Only say what would come over.")] = False,
    name: Annotated[str | None, Doc("Tells this source from another with the same ids.")] = None,
    columns: Annotated[Sequence[str], Doc("Each as STATUS=COLUMN.")] = (),
    people: Annotated[Sequence[str], Doc("Each as NAME=HANDLE.")] = (),
    dates: Annotated[str | None, Doc("day-first or month-first, for dates like 01/02/2027.")] = None,
    token: Annotated[str | None, Doc("For a source that is read over the network. It is not stored.")] = None,
) -> Imported:
    """Import another tracker's items as one commit. Importing again brings what changed there, and keeps your edits."""
    chosen, progress = import_kinds.named(kind), PROGRESS.get()
    choices = Choices(_pairs(columns, "STATUS=COLUMN"), _pairs(people, "NAME=HANDLE"))
    order = parse_choice(DateOrder, dates, "way to write dates") if dates else None
    spool = content.spool if isinstance(content, Upload) else _decoded(content)
    if not chosen.streams:
        import_inputs.check_size(spool.size)
    data = b"" if chosen.streams else spool.read_at(0, spool.size)
    if not (source if chosen.form == "address" else any(piece.strip() for piece in spool)):
        raise Invalid("there is nothing to import", hint=f"give {chosen.wants}")
    session.mask.refuse("the source's name", [source, name, columns, people], by_agent=False)
    progress("Reading", 0, 0)
    batch = chosen.load().read(Source(session, source, data, token, order, progress, spool, dry_run))

    def work(tx: Transaction) -> Imported:
        require(tx.actor, Permission.ADMIN, "import items")
        before = tx.base
        if isinstance(batch, Batch):
            tally = item_writer.apply(tx, origins.settled(tx, batch, board, name), board, choices, progress)
        else:
            tally = batch.apply(tx, board, choices, progress)
        if dry_run:
            tx.discard()
        else:
            progress("Committing", 0, 0)
            tx.commit()
        return Imported(**vars(tally), commit=tx.base if tx.base != before else None, dry_run=dry_run)

    return Transaction.run(session.workspace, session.caller, work)


def _decoded(content: str) -> Spool:
    try:
        (spool := Spool()).write(base64.b64decode("".join(content.split()), validate=True))
    except ValueError:
        raise Invalid("the content is not base64") from None
    return spool


def _pairs(texts: Sequence[str], form: str) -> dict[str, str]:
    found = {}
    for text in filter(str.strip, "\n".join(texts).splitlines()):
        left, _, right = (part.strip() for part in text.rpartition("="))
        if not (left and right):
            raise Invalid(f"“{text}” is not {form}")
        found[left] = right
    return found
