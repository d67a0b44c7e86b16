"""The files that describe the team: settings, members, boards and values."""

import re
from collections.abc import Mapping
from zoneinfo import ZoneInfo

from mustered.files import layouts
from mustered.files.document import Document
from mustered.files.errors import Incomplete, Unreadable, at_line, refuse_typos
from mustered.files.frontmatter import as_list
from mustered.files.yaml_values import Value, render
from mustered.model import dates, ranges
from mustered.model.boards import Board, Column, Meaning, column_key
from mustered.model.connections import Limits
from mustered.model.errors import Invalid, suggest
from mustered.model.members import RESERVED_HANDLES, Member, Role
from mustered.model.names import as_skill, one_line, optional_handle, optional_skill, optional_word, slugify
from mustered.model.settings import Settings

_COLUMN_KEYS = ("id", "name", "skill", "handoff", "exempt", "wip_limit")
_LIMIT_KEYS = ("wiplimit", "wip", "limit")


def read_settings(doc: Document) -> Settings:
    defaults = Settings()
    refuse_typos(doc.lines, layouts.SETTINGS.order)
    if doc.text("format") is None:
        raise Unreadable(1, "the format is not given", f"add the line `format: {defaults.format}`")
    timezone = doc.text("timezone") or defaults.timezone
    try:
        ZoneInfo(timezone)
    except (KeyError, ValueError, OSError):
        line = doc.lines["timezone"]
        raise Unreadable(line, f"“{timezone}” is not a time zone", "use a name like Europe/Lisbon") from None
    return Settings(
        name=doc.text("name") or defaults.name,
        branch=doc.text("branch"),
        timezone=timezone,
        quiet_period=_whole_number(doc, "quiet_period", defaults.quiet_period, ranges.ARGUMENTS["quiet_period"]),
        leader=doc.text("leader"),
        chat_agent=optional_handle(doc.text("chat_agent")),
        format=_whole_number(doc, "format", defaults.format, ranges.FORMAT),
        limits=_limits(doc),
    )


def _limits(doc: Document) -> dict[str, float]:
    written, line, known = doc.get("limits") or {}, doc.lines.get("limits", 1), Limits.__dataclass_fields__
    if not isinstance(written, Mapping):
        raise Unreadable(line, "limits is not a mapping", "write `limits: {daily_dollars: 10}`")
    for name, text in written.items():
        if name not in known:
            raise Unreadable(doc.line("limits", name), f"“{name}” is not a limit", suggest(name, known))
        if not re.fullmatch(r"\$?[0-9]{1,12}(\.[0-9]+)?", str(text)):
            raise Unreadable(doc.line("limits", name), f"{name} is “{text}”", "write a number")
    return {name: float(str(text).removeprefix("$")) for name, text in written.items()}


def _whole_number(doc: Document, key: str, default: int, allowed: ranges.Range) -> int:
    text = doc.text(key)
    if text is None:
        return default
    if (number := allowed.written(text)) is None:
        raise Unreadable(doc.lines[key], f"{key} is “{text}”", f"write {allowed.in_words}")
    return number


def read_member(handle: str, doc: Document, *, new: bool = False) -> Member:
    """A `new` file, one that was never complete, may still lack its id and role."""
    if handle in RESERVED_HANDLES:
        raise Unreadable(1, f"the handle “{handle}” is reserved", "rename the file")
    refuse_typos({key: line for key, line in doc.lines.items() if key != "email"}, layouts.MEMBER.order)
    for key in ("id", "role"):
        if not new and not doc.text(key):
            raise Incomplete(key)
    role = (doc.text("role") or Role.MEMBER).lower()
    if role not in list(Role):
        raise Unreadable(doc.lines["role"], f"“{role}” is not a role", suggest(role, Role))
    until = optional_word(doc.text("away_until"))
    if until:
        with at_line(doc.lines["away_until"]):
            until = dates.in_iso(until, dates.read_stored(until))
            if dates.end_of(until, "UTC") is None:
                raise Invalid(f"“{until}” is too far off", hint="choose an earlier day")
    return Member(
        handle=handle,
        id=doc.text("id") or "",
        name=one_line(doc.text("name") or handle),
        role=Role(role),
        emails=doc.words("emails") + doc.words("email"),
        github=(optional_word(doc.text("github")) or "").removeprefix("@") or None,
        skills=tuple(dict.fromkeys(map(as_skill, doc.words("skills")))),
        description=doc.body,
        away_until=until,
        delegate=optional_handle(doc.text("delegate")),
    )


def read_board(key: str, doc: Document) -> Board:
    if "columns" not in doc.lines:
        refuse_typos(doc.lines, ("columns",))
    entries = column_entries(doc)
    lines = [_column_lines(doc, n, written) for n, written in enumerate(as_list(doc.get("columns")))]
    columns = tuple(map(_column, entries, lines))
    if len(columns) < 2:
        raise Unreadable(doc.line("columns"), "a board needs at least two columns", "write `columns: [Todo, Done]`")
    firsts: dict[tuple[str, str], Column] = {}
    for column, line in zip(columns, lines, strict=True):
        for part, spelling in (("id", column.id), ("name", column_key(column.name))):
            if (first := firsts.setdefault((part, spelling), column)) is not column:
                raise Unreadable(line[part], f"the column “{first.name}” is there twice", "rename or remove one")
    if columns[-1].handoff:
        message = f"the last column means done, but “{columns[-1].name}” hands off"
        raise Unreadable(lines[-1]["handoff"], message, "put Done last")
    creator = optional_handle(doc.text("created_by"))
    return Board(key, one_line(doc.text("name") or key), columns, creator, doc.body, plan_first=doc.flag("plan_first"))


def column_entries(doc: Document) -> list[dict[str, Value]]:
    """Each column as a mapping with an id and a name, whichever of them was written. Other keys stay."""
    entries: list[dict[str, Value]] = []
    for n, written in enumerate(as_list(doc.get("columns"))):
        given = written if isinstance(written, Mapping) else {"name": written}
        entry = {_column_setting(key): value for key, value in given.items()}
        label = entry.pop("name", None) or entry.get("id")
        if not isinstance(label, str):
            raise Unreadable(doc.line("columns", n, "name"), "a column has no name", "give it a line `name: …`")
        entries.append({"id": entry.pop("id", None) or slugify(label, "column"), "name": label, **entry})
    return entries


def _column_setting(written: str) -> str:
    return "wip_limit" if column_key(written) in _LIMIT_KEYS else written.lower()


def _column_lines(doc: Document, n: int, written: Value) -> dict[str, int]:
    keys = written if isinstance(written, Mapping) else ()
    own = {_column_setting(key): doc.line("columns", n, key) for key in keys}
    return dict.fromkeys(("id", "name"), doc.line("columns", n)) | own


def _column(entry: Mapping[str, Value], lines: Mapping[str, int]) -> Column:
    def word(key: str) -> str | None:
        value = entry.get(key)
        if value is None or isinstance(value, str):
            return value
        raise Unreadable(lines[key], f"the {key} of column “{entry['name']}” must be one word", "correct it")

    refuse_typos(lines, _COLUMN_KEYS)
    skill, handoff = optional_skill(word("skill")), optional_skill(word("handoff"))
    exempt = tuple(as_skill(str(skill)) for skill in as_list(entry.get("exempt")))
    with at_line(lines.get("wip_limit", 1), f"column “{entry['name']}”: "):
        limit = parse_wip_limit(word("wip_limit") or "")
    if (means := (word("means") or "").lower()) and means not in list(Meaning):
        raise Unreadable(lines["means"], f"a column cannot mean “{means}”", suggest(means, Meaning))
    name = one_line(str(entry["name"]))
    return Column(str(word("id")), name, skill, handoff, exempt, limit, Meaning(means) if means else None)


def parse_wip_limit(text: str) -> int | None:
    allowed = ranges.ARGUMENTS["wip_limit"]
    if (limit := allowed.written(optional_word(text) or "0")) is None:
        raise Invalid(f"“{text}” is not {allowed.noun}", hint=f"write {allowed.in_words}, or none")
    return limit or None


def read_values(doc: Document) -> dict[str, str]:
    return {key: value if isinstance(value, str) else render(value) for key, value in doc.fields.to_dict().items()}
