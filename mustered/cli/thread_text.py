"""A pull request's reviews and threads, as the terminal shows them."""

import click

from mustered.cli import output
from mustered.cli.patch_text import note_unsent, visible
from mustered.model.reviews import Verdict, where
from mustered.model.words import counted
from mustered.registry.action import Json

_CODE_LINES = 8
_VERDICTS = {
    Verdict.APPROVED: ("approved", "green"),
    Verdict.CHANGES_REQUESTED: ("requested changes", "red"),
    Verdict.COMMENTED: ("reviewed", None),
}


def discussion(found: Json, *, everything: bool) -> None:
    for review in found["reviews"]:
        did, color = _VERDICTS[Verdict(review["verdict"])]
        comments = f", with {counted(review['comment_count'], 'comment')}" * bool(review["comment_count"])
        at = f" at {review['commit'][:10]}" * bool(review["commit"])
        _line(_styled(review["author"], bold=True), " ", _styled(did, fg=color), f"{at}{comments}", _stamp(review))
        _indented(review["text"], "  ")
        output.text()
    for each in sorted(found["threads"], key=lambda each: (each["is_resolved"], each["path"], each["line"] or 0)):
        (heading if each["is_resolved"] and not everything else thread)(each)
        output.text()
    for each in found["drafts"]:
        draft(each)
        output.text()
    output.note(_tally(found))
    note_unsent(found["unsent"])


def heading(found: Json) -> None:
    if found["is_resolved"]:
        state = _styled(f"resolved by {found['resolved_by']}", fg="green")
    else:
        state = _styled("unanswered", fg="yellow") if found["is_unanswered"] else "open"
    _place(found, state)


def thread(found: Json) -> None:
    heading(found)
    _code(found)
    for comment in found["comments"]:
        _line("  ", _styled(comment["author"], bold=True), _stamp(comment))
        _indented(comment["text"], "    ")


def draft(found: Json) -> None:
    _place(found, _styled("your draft" + f", a reply in {found['thread']}" * bool(found["thread"]), fg="magenta"))
    _code(found)
    _indented(found["text"], "    ")


def _place(found: Json, state: str) -> None:
    place = where(found["path"], found["side"], found["start_line"], found["line"])
    outdated = (", outdated" + f" since {found['commit'][:10]}" * bool(found["commit"])) * found["is_outdated"]
    _line(_styled(place, bold=True, fg="cyan"), "  ", found["id"], "  ", state, _styled(outdated, dim=True))


def _code(found: Json) -> None:
    """Of a long range, the end, which is what the comment stands under."""
    lines = found["code"].split("\n") if found["line"] and found["code"] else []
    width = len(str(found["line"]))
    for number, text in list(enumerate(lines, found["start_line"] or 1))[-_CODE_LINES:]:
        _line(_styled(f"  {number:>{width}} │ ", dim=True), visible(text).expandtabs(4))


def _stamp(said: Json) -> str:
    return _styled(f"  {output.moment(said['time'])}  {said['id']}", dim=True)


def _indented(text: str, indent: str) -> None:
    for line in text.split("\n") if text else ():
        output.text((indent + line).rstrip())


def _styled(text: str, **style: object) -> str:
    return output.styled(visible(text).replace("\n", "<U+000A>"), **style) if text else ""


def _line(*parts: str) -> None:
    click.echo("".join(parts))


def _tally(found: Json) -> str:
    threads = found["threads"]
    counts = {
        "unanswered": sum(each["is_unanswered"] for each in threads),
        "resolved": sum(each["is_resolved"] for each in threads),
    }
    said = ", ".join((counted(len(threads), "thread"), *(f"{n} {what}" for what, n in counts.items() if n)))
    drafts = f" `mustered pr review` sends your {counted(len(found['drafts']), 'draft')}." * bool(found["drafts"])
    return f"{said if threads else 'No line has a comment'}.{drafts}"
