"""Which records can become items. Nothing is cut or dropped without a word in the tally."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, count, takewhile

from mustered.files import layouts
from mustered.files.document import Document, clean_body
from mustered.model import input_limits, item_fields
from mustered.model.errors import Invalid, Refused
from mustered.model.names import one_line
from mustered.rules.change_descriptions import shorten
from mustered.store.state.secret_mask import Mask
from mustered.transfer.imports.earlier_imports import Entry, digest
from mustered.transfer.imports.source_records import Batch, Note, Record, Remark, Tally

_OWN_FIELDS_BYTES = 4096
_LINK_BYTES = 70


def vetted(batch: Batch, known: Mapping[str, Entry], mask: Mask, tally: Tally) -> list[Record]:
    """Different records with one id all come over, as `ID~2` and so on. Links to that id mean the first."""
    groups: dict[str, list[Record]] = {}
    for given in batch.records:
        try:
            record = _record(given, mask, tally)
        except (Invalid, Refused) as error:
            tally.skipped.append(Note(given.id, error.message))
            continue
        if record in groups.setdefault(record.id, []):
            tally.skipped.append(Note(record.id, "it is there twice, and came over once"))
        else:
            groups[record.id].append(record)
    apart = {key: _told_apart(group, known, tally) for key, group in groups.items()}
    meant = {key: group[0].id for key, group in apart.items() if group[0].id != key}
    return [_relinked(record, meant) if meant else record for group in apart.values() for record in group]


def _told_apart(group: list[Record], known: Mapping[str, Entry], tally: Tally) -> list[Record]:
    """Each keeps the id that it got in an earlier import, where its title tells which that was."""
    shared = group[0].id
    if len(group) == 1 and f"{shared}~2" not in known:
        return group
    taken = list(takewhile(known.__contains__, _ids(shared)))
    by_title: dict[object, list[str]] = {}
    for key in reversed(taken):
        by_title.setdefault(known[key].fields.get("title"), []).append(key)
    keys = [found.pop() if (found := by_title.get(digest(record.title))) else None for record in group]
    kept = set(keys)
    free = (key for key in _ids(shared) if key not in kept)
    records = [replace(record, id=key or next(free)) for record, key in zip(group, keys, strict=True)]
    renamed = (record for record in records if record.id != shared and record.id not in known)
    tally.notes += [Note(shared, f"another record has this id, so “{r.title}” is {r.id}") for r in renamed]
    return records


def _ids(shared: str) -> Iterator[str]:
    return chain([shared], (f"{shared}~{n}" for n in count(2)))


def _relinked(record: Record, meant: Mapping[str, str]) -> Record:
    return replace(
        record,
        parent=meant.get(record.parent or "", record.parent),
        duplicate_of=meant.get(record.duplicate_of or "", record.duplicate_of),
        blocked_by=[meant.get(key, key) for key in record.blocked_by],
        related=[meant.get(key, key) for key in record.related],
    )


def _record(record: Record, mask: Mask, tally: Tally) -> Record:
    title, description = one_line(record.title), clean_body(record.description)
    if not title:
        raise Invalid("it has no title")
    if len(title) > input_limits.TITLE_CHARS:
        tally.notes.append(Note(record.id, "its title is too long, and stands whole at the top of the description"))
        title, description = shorten(title, input_limits.TITLE_CHARS), clean_body(f"{title}\n\n{description}")
    texts = [record.id, title, record.status, record.extra, *(getattr(record, key) for key in item_fields.PLAIN)]
    texts += [record.parent, record.duplicate_of, record.blocked_by, record.related]
    fields = json.dumps([*texts, repr(record.assignee), repr(record.author)], ensure_ascii=False)
    links = len(record.blocked_by) + len(record.related)
    room = len(_encoded(fields)) + links * _LINK_BYTES + _OWN_FIELDS_BYTES
    if room > input_limits.FRONTMATTER_BYTES:
        raise Invalid(
            f"its fields are larger than the limit of {input_limits.in_words(input_limits.FRONTMATTER_BYTES)}"
        )
    _check_text(description, room, quoting=False)
    mask.refuse("it", [fields, description], by_agent=False)
    labels = (one_line(part) for label in record.labels for part in label.split(","))
    return replace(
        record,
        id=one_line(record.id),
        title=title,
        description=description,
        labels=list({label.casefold(): label for label in labels if label}.values()),
        comments=list(_remarks(record, mask, tally)),
    )


def _remarks(record: Record, mask: Mask, tally: Tally) -> Iterator[Remark]:
    seen: dict[str, int] = {}
    for n, remark in enumerate(record.comments, start=1):
        body = clean_body(remark.body)
        try:
            _check_text(body, _OWN_FIELDS_BYTES, quoting=True)
            mask.refuse("it", [body, repr(remark.author)], by_agent=False)
        except (Invalid, Refused) as error:
            tally.skipped.append(Note(f"{record.id}, comment {n}", error.message))
            continue
        seen[remark.id] = repeats = seen.get(remark.id, -1) + 1
        if body:
            yield Remark(f"{remark.id}~{repeats}" if repeats else remark.id, body, remark.author, remark.created)


def _check_text(text: str, room: int, *, quoting: bool) -> None:
    """Refuses what could not be read back from a file that also has `room` bytes of frontmatter."""
    Document.parse(b"." * room + b"\n" + _encoded(text), layouts.PROSE, quoting=quoting)


def _encoded(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise Invalid("it holds text that is not valid Unicode") from None
