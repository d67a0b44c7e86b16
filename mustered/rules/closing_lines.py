"""Reading the labelled lines that close a reply. Nothing is inferred: what the agent left out is absent."""

import hashlib
import re
from dataclasses import dataclass, field

from mustered.model.frozen import frozen
from mustered.model.journals import MOST_DECISIONS, Journal
from mustered.model.names import one_line

_JOURNAL = ("WHY", "HYPOTHESIS", "FINDINGS", "DECISIONS")
_BULLET = r"(?:[-*+•–]|\d{1,3}[.)])[ \t]+"
# Models write `**WHY:** x`, `**WHY**: x`, `**WHY: x**`, `- WHY: x`, and `## WHY` with the text below.
_LABEL = re.compile(
    rf"(?:{_BULLET}|#+[ \t]*)?(?P<open>[*_`]*+)(?P<name>{'|'.join(_JOURNAL)}|PROGRESS|GOAL|SENTRY)"
    r"(?P<close>[*_`]*+)[ \t]*+(?:[:：](?P<text>.*)|$)",
    re.IGNORECASE | re.ASCII,
)
_FENCE_OR_RULE = re.compile(r"(?:`{3,}|~{3,})[\w-]*|[-*_=]{3,}")
_PLACEHOLDER = re.compile(r"<[^<> ]* [^<>]*>")
_DONE = re.compile(r"[*_`✅ ]*(?:done|complete|completed|achieved|reached)\W*(?:$|[-–—.:(].*)", re.IGNORECASE)
_FIELD_CHARS = 1000
_LINE_CHARS = 300
_PROGRESS_CHARS = 4000


@frozen
class Reply:
    output: str
    """The reply without its journal, which is what a scorecard grades."""
    journal: Journal | None
    sentry: str | None
    progress: str | None
    is_done: bool


@dataclass
class _Part:
    written: str
    texts: list[str]
    rows: list[int] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.written.upper()


def read_reply(text: str) -> Reply:
    lines = re.split(r"\r\n?|\n", text)
    parts, prose = _parts(lines)
    latest = {part.name: part for part in parts}
    journal, rows = _journal(parts)
    sentry, progress, goal = (latest.get(name) for name in ("SENTRY", "PROGRESS", "GOAL"))
    return Reply(
        output="\n".join(line for row, line in enumerate(lines) if row not in rows).strip(),
        journal=journal,
        sentry=_digest(_joined(sentry)) if sentry and _closes(sentry, prose, rows) else None,
        progress="\n".join(progress.texts)[:_PROGRESS_CHARS] or None if progress else None,
        is_done=bool(_DONE.fullmatch(_joined(goal))),
    )


def _closes(part: _Part, prose: list[int], journal: set[int]) -> bool:
    """A line that is only quoted on the way must not pass for what the sentry saw. A farewell may follow the block."""
    following = next((row for row in prose if row > part.rows[0]), None)
    preceding = max((row for row in prose if row < part.rows[0]), default=-1)
    return following is None or any(preceding < row < following for row in journal)


def _parts(lines: list[str]) -> tuple[list[_Part], list[int]]:
    """Each label with the lines that continue it, and the rows that belong to none."""
    parts: list[_Part] = []
    prose: list[int] = []
    current, after_gap = None, False
    for row, written in enumerate(lines):
        line = one_line(written).lstrip("> ")
        if not line or _FENCE_OR_RULE.fullmatch(line):
            current, after_gap = None if line and current and current.texts else current, True
            continue
        if (label := _LABEL.match(line)) and not _is_a_word(label, parts):
            parts.append(current := _Part(label["name"], []))
            _add(current, _value(label))
        elif current and _continues(current, line, after_gap):
            is_more = current.name == "DECISIONS" and current.texts and not re.match(_BULLET, line)
            _add(current, f"{current.texts.pop()} {line}" if is_more else line)
        else:
            current = None
            prose.append(row)
        if current:
            current.rows.append(row)
        after_gap = False
    return parts, prose


def _is_a_word(label: re.Match[str], earlier: list[_Part]) -> bool:
    """A report may list `- Sentry: 3 errors`, or have the heading `Goal`. After a journal's `Why`, they are labels."""
    why = next((part for part in reversed(earlier) if part.name == "WHY"), None)
    if label["name"].isupper() or label["name"].upper() in _JOURNAL or (why and not why.written.isupper()):
        return False
    return bool(re.match(f"{_BULLET}|#", label.string))


def _continues(part: _Part, line: str, after_gap: bool) -> bool:
    if part.name in ("SENTRY", "GOAL"):
        return not part.rows[1:] and not part.texts
    return not (after_gap and part.texts) or bool(re.match(_BULLET, line))


def _value(label: re.Match[str]) -> str:
    text, unclosed = (label["text"] or "").strip(), "" if label["close"] else label["open"][::-1]
    return text.removeprefix(unclosed) if text.startswith(unclosed) else text.removesuffix(unclosed)


def _add(part: _Part, text: str) -> None:
    text = text.strip() if part.name == "PROGRESS" else _unwrapped(re.sub(f"^{_BULLET}", "", text.strip()).strip())
    if text and not _PLACEHOLDER.fullmatch(text):
        part.texts.append(text[: _PROGRESS_CHARS * 16])


def _unwrapped(text: str) -> str:
    for mark in ("**", "__", "*", "`"):
        inner = text.removeprefix(mark).removesuffix(mark)
        if len(inner) == len(text) - 2 * len(mark) and mark not in inner:
            text = inner.strip()
    return text


def _journal(parts: list[_Part]) -> tuple[Journal | None, set[int]]:
    """It starts at the last WHY. A lone `Why:` is ordinary prose."""
    start = max((n for n, part in enumerate(parts) if part.name == "WHY"), default=len(parts))
    found = {part.name: part for part in reversed(parts[start:]) if part.name in _JOURNAL}
    why, hypothesis, findings, decisions = map(found.get, _JOURNAL)
    if not (why and why.texts and (why.written.isupper() or len(found) > 1)):
        return None, set()
    journal = Journal(
        _cut(_joined(why), _LINE_CHARS),
        _cut(_joined(hypothesis), _FIELD_CHARS) or None,
        _cut(_joined(findings), _FIELD_CHARS) or None,
        tuple(_cut(text, _LINE_CHARS) for text in decisions.texts[:MOST_DECISIONS]) if decisions else (),
    )
    return journal, {row for part in found.values() for row in part.rows}


def _joined(part: _Part | None) -> str:
    return " ".join(part.texts) if part else ""


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _digest(line: str) -> str | None:
    """A line that is cut keeps a hash of the whole, so that a change past the cut still shows."""
    if len(line) > _FIELD_CHARS:
        return f"{_cut(line, _FIELD_CHARS - 9)} {hashlib.sha256(line.encode()).hexdigest()[:8]}"
    return line or None
