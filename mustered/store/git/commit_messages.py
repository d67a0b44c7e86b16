"""Commit messages: a readable subject, and trailers for the action's id, its run and what rules did."""

import re
from collections.abc import Sequence

from mustered.model.frozen import frozen
from mustered.model.names import one_line

IMPORT = "Import"
"""The trailer of a commit that is no news: it routes nothing, wakes nobody and sends no notice."""
START_NOW = ("Start", "now")
"""The trailer of a commit whose author has finished, so that its runs skip the quiet period."""

_SUBJECT_CHARS = 100
# A squash quotes the messages of its commits, indented or not.
_ACTION_ID = re.compile(r"^[ \t]*Action-Id: (\w+)[ \t\r]*$", re.MULTILINE)
_OWN_ENDING = re.compile(r"\nAction-Id: \w+\n(?:[\w-]+: .*\n)*\s*\Z")


@frozen
class Line:
    topic: str
    text: str
    by_rule: bool = False


def compose(lines: Sequence[Line], action_id: str, trailers: Sequence[tuple[str, str]] = ()) -> str:
    """Every line starts with Mustered's own words and holds no line break, so no user text makes a trailer."""
    topics: dict[str, list[str]] = {}
    for line in lines:
        topics.setdefault(one_line(line.topic), []).append(one_line(line.text))
    sentences = [f"{topic}: {', '.join(texts)}" for topic, texts in topics.items()]
    subject, body = "; ".join(sentences), ""
    if len(subject) > _SUBJECT_CHARS:
        first = sentences[0] if len(sentences[0]) <= _SUBJECT_CHARS else sentences[0][: _SUBJECT_CHARS - 1] + "…"
        subject = first + (f" (and {len(sentences) - 1} more)" if len(sentences) > 1 else "")
        body = "".join(f"- {sentence}\n" for sentence in sentences[:200]) + "\n"
    rules = [("Rule", f"{line.topic} {line.text}") for line in lines if line.by_rule][:200]
    ending = "".join(f"{key}: {one_line(value)}\n" for key, value in (("Action-Id", action_id), *trailers, *rules))
    return f"{subject}\n\n{body}{ending}"


def subject(lines: Sequence[Line]) -> str:
    return compose(lines, "").partition("\n")[0]


def action_ids(message: str) -> list[str]:
    return _ACTION_ID.findall(message)


def own_action(message: str) -> str | None:
    """The id of the one action that wrote this commit. A hand-made commit or a squash has none."""
    ids = action_ids(message)
    return ids[0] if len(ids) == 1 and _OWN_ENDING.search(message) else None


def trailer(message: str, key: str) -> str | None:
    match = re.search(rf"^{key}: (.*)$", message.rpartition("\n\n")[2], re.MULTILINE)
    return match[1] if match and own_action(message) else None


def says_start_now(message: str) -> bool:
    """A hand-made commit may say so too."""
    return ": ".join(START_NOW).lower() in map(str.strip, message.strip().rpartition("\n\n")[2].lower().splitlines())
