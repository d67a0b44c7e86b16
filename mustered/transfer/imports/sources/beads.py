"""Beads' JSONL export: one issue a line."""

import json
from datetime import UTC, datetime
from typing import Any

from mustered.model.boards import Stage
from mustered.model.errors import Invalid
from mustered.model.times import parse_stamp, stamp
from mustered.transfer.imports import source_values
from mustered.transfer.imports.dates import Dates
from mustered.transfer.imports.import_inputs import Source
from mustered.transfer.imports.source_records import Batch, Note, Record, Remark
from mustered.transfer.imports.source_values import MISSHAPEN, Leftovers, person, text

_SECTIONS = {"design": "Design", "acceptance_criteria": "Acceptance criteria", "notes": "Notes"}
_LINKS = {
    **dict.fromkeys(("blocks", "waits-for", "conditional-blocks"), "blocked_by"),
    "parent-child": "parent",
    "duplicates": "duplicate_of",
}
_NEVER = datetime.min.replace(tzinfo=UTC)
_DERIVED = ("_type", "content_hash", "dependency_count", "dependent_count", "comment_count")


def read(source: Source) -> Batch:
    records: list[Record] = []
    unread: list[Note] = []
    notes: list[Note] = []
    dates = Dates(UTC, source.dates)
    lines = source_values.with_line_feeds(source_values.text_of(source.data, source.name)).split("\n")
    for n, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            issue = json.loads(line)
            if issue.get("_type", "issue") != "issue":
                unread.append(Note(f"line {n}", f"it is a {text(issue['_type'])}, not an issue"))
            elif issue.get("status") == "tombstone":
                unread.append(Note(text(issue["id"]), "it was deleted in Beads"))
            else:
                records.append(_record(issue, Leftovers(text(issue["id"]), dates, notes)))
        except MISSHAPEN as error:
            unread.append(Note(f"line {n}", source_values.fault(error)))
    if unread and not records and all(note.record.startswith("line ") for note in unread):
        raise Invalid(f"this is not Beads' export, with one issue a line ({unread[0].record}: {unread[0].reason})")
    return Batch("beads", "", _newest(records, unread), unread, notes, origin_is_a_guess=True)


def _newest(records: list[Record], unread: list[Note]) -> list[Record]:
    """A merge in git can leave two versions of one issue."""
    found: dict[object, Record] = {}
    for record in records:
        key = record.id, record.created or record.title
        if other := found.get(key):
            unread.append(Note(record.id, "it is there twice, and the newer version came over"))
            record = max(record, other, key=lambda each: parse_stamp(str(each.extra.get("updated_at"))) or _NEVER)
        found[key] = record
    return list(found.values())


def _record(issue: dict[str, Any], left: Leftovers) -> Record:
    def take(key: str) -> str:
        return text(issue.pop(key, None))

    links: dict[str, list[str]] = {"blocked_by": [], "parent": [], "duplicate_of": [], "related": []}
    for link in issue.pop("dependencies", None) or ():
        links[_LINKS.get(link.get("type") or "blocks", "related")].append(text(link["depends_on_id"]))
    status, priority, labels = take("status") or "open", take("priority"), issue.pop("labels", None) or []
    record = Record(
        id=take("id"),
        title=take("title"),
        description=source_values.sections(take("description"), {title: take(key) for key, title in _SECTIONS.items()}),
        status=status,
        stage=Stage.WORKING if status == "hooked" else None,
        assignee=person(take("assignee")),
        author=person(take("created_by")),
        labels=[labels] if isinstance(labels, str) else list(map(text, labels)),
        priority=left.priority(f"p{priority}" if priority.isdigit() else priority),
        due=left.day("due", take("due_at")),
        parent=next(iter(links["parent"]), None),
        blocked_by=links["blocked_by"],
        related=links["related"] + links["parent"][1:] + links["duplicate_of"][1:],
        duplicate_of=next(iter(links["duplicate_of"]), None),
        comments=[_comment(comment, left) for comment in issue.pop("comments", None) or ()],
        created=left.moment("created", take("created_at")),
        closed=left.moment("closed", take("closed_at")),
        extra=left.extra,
    )
    left.extra.update((key, source_values.as_value(value)) for key, value in issue.items() if key not in _DERIVED)
    return record


def _comment(comment: dict[str, Any], left: Leftovers) -> Remark:
    """Each clone of a Beads project numbers the comments anew, so their ids say nothing."""
    author, created = text(comment.get("author")), left.moment("comment_date", text(comment.get("created_at")))
    return Remark(f"{created and stamp(created)} {author}", text(comment["text"]), person(author), created)
