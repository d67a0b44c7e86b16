"""The timeline as sentences that follow a name: “ana moved WEB-2 …”."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

from mustered.model.changes import Topic, Verb
from mustered.model.frozen import frozen
from mustered.rules.review_descriptions import pull_in
from mustered.tracker.items.timeline import Event


@frozen
class Line(Event):
    lead: str
    """The words before the subject."""
    tail: str
    """The words after it."""
    pull: int | None = None
    """The pull request that stands before the subject, as in “approved pull request #3 of WEB-2”."""
    goes_on: bool = False
    """It is about the same pull request as the line above, and so names neither that nor the subject."""


def lines(events: Iterable[Event]) -> list[Line]:
    """Those of one commit or run."""
    found = [line(event) for event in events]
    for n, (above, own) in enumerate(pairwise(found.copy()), 1):
        if own.pull and (above.pull, above.subject) == (own.pull, own.subject) and own.lead.endswith((" in", " of")):
            found[n] = replace(own, lead=own.lead.rpartition(" ")[0], goes_on=True)
    return found


def line(event: Event) -> Line:
    if pull := pull_in(event.field, event.text):
        lead, _, tail = event.text.partition(f" pull request #{pull}")
        return Line(**vars(event), lead=lead, tail=tail, pull=pull)
    lead, tail = _around_subject(event)
    return Line(**vars(event), lead=lead, tail=tail)


def _around_subject(event: Event) -> tuple[str, str]:
    rest = event.text.partition(" ")[2]
    match event.topic, event.verb, event.field:
        case Topic.ITEM, Verb.CREATED, None if event.text.startswith("restored "):
            return "restored", ""
        case Topic.ITEM, Verb.CREATED, None:
            return "filed", rest.rpartition("”")[2]
        case Topic.ITEM, Verb.DELETED, None:
            return "deleted", ""
        case Topic.ITEM, Verb.COMMENTED, _:
            return "commented on", f": {rest}"
        case Topic.ITEM, Verb.CHANGED, "status":
            return "moved", f": {event.text}"
        case Topic.ITEM, Verb.CHANGED, "assignee":
            return ("assigned", f" to {event.new}") if event.new else ("unassigned", "")
        case Topic.ITEM, Verb.CHANGED, "rank":
            return "reordered", ""
        case Topic.MEMBER, Verb.CREATED, _:
            return "added", f" {rest}"
        case Topic.MEMBER, Verb.DELETED, _:
            return "removed", f" {rest}"
        case Topic.PROOF, Verb.CREATED, _:
            return "recorded that", f" {event.text}" if event.text.startswith("landed") else f" was {event.text}"
        case Topic.RUN, _, _:
            return "ran on", f": {event.text.removesuffix(event.new or '')}"
    is_a_deed = re.match(r"\w+ed the ", event.text) or (
        event.verb is not Verb.CHANGED and event.topic is not Topic.VALUE
    )
    return (f"{event.text} ·", "") if is_a_deed else ("changed", f" ({event.text})")
