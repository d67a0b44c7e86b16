"""Reviews and line comments in the board's own words."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mustered.model.changes import Change, Verb
from mustered.model.names import one_line
from mustered.model.reviews import Remark, Verdict, where
from mustered.rules.change_descriptions import shorten

_ASKED = {Verdict.APPROVED: "approve", Verdict.CHANGES_REQUESTED: "request changes to", Verdict.COMMENTED: "review"}
_IN_A_THREAD = {None: ("replied in", "reply in"), True: ("resolved", "resolve"), False: ("reopened", "reopen")}


def did(remark: Remark, *, imperative: bool = False) -> str:
    """As “approved pull request #3”, or “approve pull request #3” for a commit's subject."""
    if remark.verdict:
        return f"{_ASKED[remark.verdict] if imperative else remark.verdict.did} {_pull(remark)}"
    if spot := remark.spot:
        place = one_line(where(spot.path, spot.side, spot.start_line, spot.line))
        return f"{'comment' if imperative else 'commented'} on {place} in {_pull(remark)}"
    return f"{_IN_A_THREAD[remark.resolved][imperative]} a thread of {_pull(remark)}"


def remark_changes(base: Change, old: Remark | None, new: Remark | None) -> Iterator[Change]:
    """Whose file it was decides who may change it, so every change but a forge's id is told."""
    base = replace(base, field="review", old=old.text if old else None, new=new.text if new else None)
    if new and not old:
        yield replace(base, verb=Verb.REVIEWED, text=did(new) + _said(new), author=new.author)
    elif old and not (new and _substance(old) == _substance(new)):
        noun = "review" if old.verdict else "comment" if old.resolved is None else "thread's resolution"
        is_gone = not new or (old.spot and old.text and not new.text)
        verb, text = (Verb.DELETED, "deleted") if is_gone else (Verb.CHANGED, "edited")
        if new or old.text or not old.spot:  # The start of a thread that has no text was told as deleted before.
            text = f"{text} a {noun} by {old.author} in {_pull(old)}{_said(new) if new else ''}"
            yield replace(base, verb=verb, text=text, author=old.author)
    if old and new and old.author != new.author:
        yield replace(base, verb=Verb.REVIEWED, text=did(new) + _said(new), author=new.author)


def without_repeats(changes: Sequence[Change]) -> list[Change]:
    """An agent's summary is both the text of its review and its comment on the item. Only the comment quotes it."""
    commented = {(each.item_id, each.author, each.new) for each in changes if each.verb is Verb.COMMENTED}
    return [
        replace(each, text=each.text.removesuffix(f": {shorten(each.new or '')}"))
        if each.verb is Verb.REVIEWED and (each.item_id, each.author, each.new) in commented
        else each
        for each in changes
    ]


def pull_in(field: str | None, text: str) -> int | None:
    """The number of the pull request that a change tells of."""
    found = re.search(r" pull request #([0-9]+)(?::|$| \()", text) if field == "review" else None
    return int(found[1]) if found else None


def _substance(remark: Remark) -> Remark:
    return replace(remark, forge_id=None, file="")


def _said(remark: Remark) -> str:
    return f": {shorten(remark.text)}" if remark.text else ""


def _pull(remark: Remark) -> str:
    return f"pull request #{remark.pull}" if remark.pull else "the pull request"
