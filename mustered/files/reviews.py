"""The files in `reviews/`: a review, a line comment, a reply, or the resolving of a thread."""

import re
from collections.abc import Mapping
from typing import TypeVar

from mustered.files import layouts, paths
from mustered.files.document import Document, clean_body
from mustered.files.errors import Unreadable
from mustered.files.paths import Place
from mustered.files.yaml_values import Bare, Value
from mustered.model.names import fence_for, optional_handle, optional_word
from mustered.model.reviews import Remark, Side, Spot, Verdict
from mustered.model.times import parse_stamp, stamp

T = TypeVar("T")
_QUOTE = re.compile(r"(`{3,}+|~{3,}+)quote[ \t]*\n((?:.*\n)*?)\1[ \t]*(?:\n|\Z)")
_LINES = re.compile(r"L?([0-9]{1,9})(?: ?(?:-|\u2013|\.\.|to) ?L?([0-9]{1,9}))?", re.IGNORECASE)
_SIDES = {"old": Side.OLD, "left": Side.OLD, "new": Side.NEW, "right": Side.NEW}
_VERDICTS = {
    **{verdict.value: verdict for verdict in Verdict},
    "approve": Verdict.APPROVED,
    "request_changes": Verdict.CHANGES_REQUESTED,
    "comment": Verdict.COMMENTED,
}


def read_remark(path: str, place: Place, doc: Document) -> Remark:
    named, author, remark_id = paths.comment_parts(path)
    moment = parse_stamp(doc.text("created") or "") or parse_stamp(named)
    if moment is None:
        raise Unreadable(doc.line("created"), "this has no valid time", "write `created: 2027-01-31T09:30:00Z`")
    author = optional_handle(doc.text("author")) or author
    return remark_in(doc, remark_id, place.key, author, stamp(moment, "milliseconds"), path)


def remark_in(
    doc: Document, remark_id: str = "", item_id: str = "", author: str = "", created: str = "", file: str = ""
) -> Remark:
    """The rest comes from the file's name, or from the commit of a file that was written by hand."""
    thread = _matching(doc, "thread", "[a-z0-9]{6}", "give the id that `mustered pr threads` shows")
    spot, text = (None, doc.body) if thread else _spot(doc)
    verdict = _chosen(doc, "verdict", _VERDICTS, "write approved, changes_requested or commented")
    resolved = doc.flag("resolved") if doc.text("resolved") else None
    if verdict and (thread or spot):
        message = "a file holds a review or a comment, and this is both"
        raise Unreadable(doc.line("verdict"), message, "move the verdict to a file of its own")
    if resolved is not None and not thread:
        fix = "add a file with `thread: ID` and `resolved: true`, or run: mustered pr resolve REF ID"
        raise Unreadable(doc.line("resolved"), "a thread is resolved in a file of its own, which says by whom", fix)
    pull = _matching(doc, "pull", "#?[0-9]{1,9}", "give the pull request's number")
    return Remark(
        remark_id,
        item_id,
        author,
        created,
        text,
        is_agent=doc.flag("agent"),
        repository=doc.text("repository") or "",
        pull=int(pull.lstrip("#")) if pull else None,
        commit=_commit(doc, "commit"),
        verdict=None if thread or spot else verdict or Verdict.COMMENTED,
        spot=spot,
        thread=thread,
        resolved=resolved,
        review=doc.text("review"),
        forge_id=doc.text("forge_id"),
        item=doc.text("item") or "",
        file=file,
    )


def fields_of(remark: Remark) -> dict[str, Value]:
    fields: dict[str, Value] = {
        "author": remark.author,
        "agent": Bare("true") if remark.is_agent else None,
        "created": Bare(remark.created),
        "pull": Bare(remark.pull) if remark.pull else None,
        "resolved": None if remark.resolved is None else Bare(str(remark.resolved).lower()),
        **{
            key: getattr(remark, key) or None
            for key in ("item", "repository", "commit", "verdict", "thread", "review", "forge_id")
        },
    }
    if spot := remark.spot:
        fields |= {
            "side": spot.side if spot.side is Side.OLD else None,
            "start_line": Bare(spot.start_line) if spot.start_line not in (None, spot.line) else None,
            "line": Bare(spot.line) if spot.line else None,
            **{key: getattr(spot, key) or None for key in ("path", "base", "old_path", "context")},
        }
    return fields


def body_of(remark: Remark) -> str:
    """The quoted code comes first, so that the file reads well without Mustered."""
    spot, text = remark.spot, clean_body(remark.text)
    if not (spot and (spot.code or _QUOTE.match(text + "\n"))):
        return text
    fence = fence_for(spot.code)
    return f"{fence}quote\n{spot.code}\n{fence}\n\n{text}"


def blank() -> Document:
    return Document.new(layouts.REVIEW, {})


def _spot(doc: Document) -> tuple[Spot | None, str]:
    """With the text that follows its quote."""
    start, _ = _lines(doc, "start_line")
    first, last = _lines(doc, "line")
    if not (path := doc.text("path")):
        if start or first:
            raise Unreadable(doc.line("line"), "this comment has a line, and no path", "add `path: FILE`")
        return None, doc.body
    lines = sorted(filter(None, (start, first, last)))
    quote = _QUOTE.match(doc.body)
    spot = Spot(
        clean_path(path),
        _chosen(doc, "side", _SIDES, "write old or new") or Side.NEW,
        min(lines, default=None),
        max(lines, default=None),
        quote[2].removesuffix("\n") if quote else "",
        _commit(doc, "base"),
        doc.text("old_path") or "",
        doc.text("context") or "",
    )
    return spot, clean_body(doc.body[quote.end() :]) if quote else doc.body


def clean_path(typed: str) -> str:
    return typed.removeprefix("./").lstrip("/")


def _lines(doc: Document, key: str) -> tuple[int | None, int | None]:
    if not (text := optional_word(doc.text(key))):
        return None, None
    match = _LINES.fullmatch(text)
    if not (match and int(match[1]) and int(match[2] or 1)):
        raise Unreadable(doc.line(key), f"{key} is “{text}”", "write a number from 1, or a range such as 12-14")
    return int(match[1]), int(match[2] or match[1])


def _commit(doc: Document, key: str) -> str:
    return _matching(doc, key, "[0-9a-f]{7,40}", "give the commit's id, or delete the line") or ""


def _matching(doc: Document, key: str, form: str, fix: str) -> str | None:
    text = optional_word(doc.text(key))
    if text and not re.fullmatch(form, text.lower()):
        raise Unreadable(doc.line(key), f"{key} is “{text}”", fix)
    return text and text.lower()


def _chosen(doc: Document, key: str, choices: Mapping[str, T], fix: str) -> T | None:
    text = optional_word(doc.text(key))
    if text and (word := re.sub("[ -]+", "_", text.lower())) not in choices:
        raise Unreadable(doc.line(key), f"{key} is “{text}”", fix)
    return choices[word] if text else None
