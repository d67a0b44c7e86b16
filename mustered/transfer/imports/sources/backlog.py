"""A Backlog.md project: its tasks, completed and archived ones and drafts too, with their milestones."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC

from mustered.files.document import Document, clean_body, decode
from mustered.files.errors import Unreadable
from mustered.files.frontmatter import Fields, Layout, as_list
from mustered.files.yaml_values import Value
from mustered.model.boards import Stage, column_key
from mustered.model.errors import Invalid
from mustered.transfer.imports import source_values
from mustered.transfer.imports.dates import Dates
from mustered.transfer.imports.import_inputs import DateOrder, Source
from mustered.transfer.imports.source_records import Batch, Note, Record, Remark
from mustered.transfer.imports.source_values import Leftovers, person
from mustered.transfer.imports.sources import backlog_folder
from mustered.transfer.imports.sources.backlog_folder import CONFIG, MILESTONES, PROSE, TASKS

_LAYOUT = Layout()
_FRONTMATTER = re.compile(r"\s*---+[ \t]*\n(.*?)^---+[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"^(?=\w[\w -]{0,80}:)", re.MULTILINE)
_ID = re.compile(r"(?:([A-Za-z][A-Za-z_]*)-|#)?(\d{1,9}(?:\.\d{1,9})*)")
_MARKER = re.compile(r"^<!-- (?:SECTION:\w+|AC|DOD):(?:BEGIN|END) -->[ \t]*(?:\n|\Z)", re.MULTILINE)
_COMMENTS = re.compile(
    r"(?:^## Comments\s*)?^<!-- COMMENTS:BEGIN -->(.*?)(?:^<!-- COMMENTS:END -->\n*|\Z)", re.S | re.M
)
_ABOUT = re.compile(r"\s*((?:(?:index|author|created):.*(?:\n|\Z))*)")
_NUMBERED_STEP = re.compile(r"^(- \[[ xX]\] )#\d+ ", re.MULTILINE)


def read(source: Source) -> Batch:
    files = backlog_folder.unpack(source.data)
    project = _Project(files, source)
    records, unread = [], [Note(path, "it is a document, not a task") for path in files if path.startswith(PROSE)]
    tasks = [path for folder in TASKS for path in sorted(files) if path.startswith(f"{folder}/")]
    for n, path in enumerate(tasks):
        source.progress("Reading", n, len(tasks))
        try:
            records += [] if path.lower().endswith("/readme.md") else [project.record(path, files[path])]
        except Invalid as error:
            unread.append(Note(path, error.message))
    records.sort(
        key=lambda record: (record.id.startswith("DRAFT"), [int(n) for n in re.findall(r"\d{1,9}", record.id)])
    )
    return Batch("backlog", project.name, records, unread, project.notes, project.due, origin_is_a_guess=True)


class _Project:
    def __init__(self, files: Mapping[str, bytes], source: Source) -> None:
        self.notes: list[Note] = []
        config = self._fields(CONFIG, _text(files.get(CONFIG, b"")))
        self.name = _one(config.get("project_name")) or source.name.removesuffix(".zip")
        self._prefix = _one(config.get("task_prefix")) or "task"
        self._done = column_key(_one((as_list(config.get("statuses")) or ["Done"])[-1]))
        self._default = _one(config.get("default_status"))
        is_american = _one(config.get("date_format")).lower().startswith("mm")
        self._dates = Dates(UTC, source.dates or (DateOrder.MONTH_FIRST if is_american else DateOrder.DAY_FIRST))
        self._milestones: dict[str, str] = {}
        self.due: dict[str, str | None] = {}
        for path in (path for path in files if path.startswith(MILESTONES)):
            try:
                fields, _ = self._split(path, files[path])
            except Invalid:
                continue
            self._milestones[_one(fields.get("id")).lower()] = title = _one(fields.get("title"))
            self.due[title] = Leftovers(path, self._dates, self.notes).day("due", _one(fields.get("due_date")))

    def record(self, path: str, data: bytes) -> Record:
        fields, body = self._split(path, data)

        def take(key: str) -> str:
            return _one(fields.pop(key, None))

        def take_all(key: str) -> list[str]:
            return [_one(each) for each in as_list(fields.pop(key, None))]

        named_id, _, named_title = posixpath.basename(path)[:-3].partition(" - ")
        key = self._id(take("id") or named_id)
        left, milestone = Leftovers(key, self._dates, self.notes), take("milestone")
        status, parent = take("status") or self._default, take("parent_task_id") or take("parent")
        if path.startswith("archive/"):
            status, left.extra["archived_from"] = "Archived", status
        elif path.startswith("drafts/"):
            status = "Draft"
        is_done = path.startswith(("completed/", "archive/")) or column_key(status) == self._done
        comments = _COMMENTS.search(body)
        record = Record(
            id=key,
            title=take("title") or named_title.replace("-", " "),
            description=_description(_COMMENTS.sub("", body)),
            status=status,
            stage=Stage.DONE if is_done else None,
            assignee=left.assignee(map(person, take_all("assignee"))),
            author=person(take("reporter")),
            labels=take_all("labels"),
            priority=left.priority(take("priority")),
            due=left.day("due", take("due_date")),
            milestone=self._milestones.get(milestone.lower()) or milestone if milestone else None,
            parent=self._id(parent) if parent else None,
            blocked_by=[self._id(other) for other in take_all("dependencies")],
            comments=list(_comments(comments[1], left)) if comments else (),
            created=left.moment("created", take("created_date")),
            closed=left.moment("closed", take("completed_date")),
            extra=left.extra,
        )
        left.extra.update((name, source_values.as_value(value)) for name, value in fields.items())
        return record

    def _id(self, text: str) -> str:
        """`task-007`, `TASK-7` and `7` are one task."""
        match = _ID.fullmatch(text)
        if not match:
            return text
        return f"{match[1] or self._prefix}-{'.'.join(str(int(part)) for part in match[2].split('.'))}".upper()

    def _split(self, path: str, data: bytes) -> tuple[dict[str, Value], str]:
        match = _FRONTMATTER.fullmatch(text := _text(data))
        if not match:
            raise Invalid("it has no frontmatter between two lines of ---" if data else "it is empty, or a link")
        Document.parse(f".\n{text}".encode(), _LAYOUT)  # Refuses the markers of an unresolved merge.
        return self._fields(path, match[1]), match[2]

    def _fields(self, path: str, text: str) -> dict[str, Value]:
        """Where YAML refuses the whole, each key is read by itself, so that one broken value costs no other."""
        with suppress(Unreadable):
            return Fields.parse(text, _LAYOUT, "\n").to_dict()
        found: dict[str, Value] = {}
        for part in _KEY.split(text):
            try:
                found |= Fields.parse(part, _LAYOUT, "\n").to_dict()
            except Unreadable as error:
                key, _, value = part.partition(":")
                found[_LAYOUT.key(key.strip())] = value.strip().strip("[]\"'")
                self.notes.append(Note(path, f"{key.strip()[:80]} is read as plain text ({error.message})"))
        return found


def _text(data: bytes) -> str:
    return source_values.with_line_feeds(decode(data))


def _one(value: Value) -> str:
    return value.strip() if isinstance(value, str) else ", ".join(map(str, value or ()))


def _description(body: str) -> str:
    text = clean_body(_NUMBERED_STEP.sub(r"\1", _MARKER.sub("", body)))
    return text.removeprefix("## Description") if text.partition("\n")[0].strip() == "## Description" else text


def _comments(section: str, left: Leftovers) -> Iterator[Remark]:
    """Each stands between two lines of `---`, below its author and date. Earlier versions marked each instead."""
    if "<!-- COMMENT:BEGIN -->" in section:
        blocks = [block.replace("<!-- COMMENT:END -->", "") for block in section.split("<!-- COMMENT:BEGIN -->")[1:]]
    else:
        parts = re.split(r"(?m)^---[ \t]*$\n?", section)
        blocks = [f"{about}\n{text}" for about, text in zip(parts[::2], [*parts[1::2], ""], strict=False)]
    for block in blocks:
        head = _ABOUT.match(block)
        assert head
        about = {key: value.strip() for key, _, value in (line.partition(":") for line in head[1].splitlines())}
        author, written = about.get("author"), about.get("created")
        yield Remark(f"{written} {author}", block[head.end() :], person(author), left.moment("comment_date", written))
