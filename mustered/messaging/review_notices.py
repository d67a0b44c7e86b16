"""Whom a review or a reply in a thread concerns."""

from collections.abc import Collection, Iterator, Set

from mustered.model.changes import Entry, Verb
from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.members import Member
from mustered.model.reviews import Remark
from mustered.model.words import counted
from mustered.rules import threads as thread_rules
from mustered.rules.change_descriptions import shorten
from mustered.rules.review_descriptions import did
from mustered.runs.reviews import verdicts
from mustered.store.git.history import History
from mustered.store.index import reviews as review_index
from mustered.store.session import Session
from mustered.store.state import repositories
from mustered.tracker.reviews import open_threads

_TEXT_CHARS = 1000


@frozen
class Told:
    person: Member
    item: Item
    text: str
    page: str | None


def of_entry(session: Session, history: History, entry: Entry, mentioned: Set[str]) -> Iterator[Told]:
    """One for each person, however many comments came together: for whoever is mentioned, opened the pull request,
    or has written in a thread that got a reply."""
    changes = [change for change in entry.changes if change.verb is Verb.REVIEWED]
    for item in (
        item for each in dict.fromkeys(c.item_id or "" for c in changes) for item in session.view.matching(each)
    ):
        said = review_index.of_items(session.view, [item.id])
        new = [r for r in said if r.author == entry.actor.name and _came_with(history, entry, r)]
        authors = {pull.number: pull.author for pull in repositories.pulls_of(session.state, item.id)}
        threads = thread_rules.by_thread(said)
        concerns: dict[str, list[Remark]] = {}
        for remark in (remark for remark in new if remark.text or remark.verdict):
            in_thread = {other.author for other in threads.get(remark.thread or "", ())}
            for handle in (in_thread | {authors.get(remark.pull or 0, "")}) - {entry.actor.name} - set(mentioned):
                concerns.setdefault(handle, []).append(remark)
        for handle in _asked_to_look_again(session, item, entry) if concerns else ():
            concerns.pop(handle, None)
        for handle, own in concerns.items():
            if (person := session.view.members.get(handle)) and not person.is_agent:
                yield Told(person, item, f"{entry.actor.name} {_summary(own)}", page_of(item, own[0].pull))


def page_of(item: Item, number: int | None) -> str | None:
    return f"/items/{item.ref}/pulls/{number}" if number else None


def _asked_to_look_again(session: Session, item: Item, entry: Entry) -> Collection[str]:
    """Whoever requested changes has a notice of the hand-off that brings the answers."""
    is_handed_on = any(each.field == "status" for each in entry.changes) and item.handed_off_by == entry.actor.name
    pull = open_threads.pull_of(session, item) if is_handed_on else None
    return verdicts.requests(session, pull) if pull else ()


def _came_with(history: History, entry: Entry, remark: Remark) -> bool:
    objects = history.objects
    was_there = any(objects.blob(parent, remark.file) for parent in objects.parents(entry.commit))
    return bool(objects.blob(entry.commit, remark.file)) and not was_there


def _summary(remarks: list[Remark]) -> str:
    main = next((remark for remark in remarks if remark.verdict), remarks[0])
    others = f", with {counted(len(remarks) - 1, 'comment' if main.verdict else 'more comment')}" * (len(remarks) > 1)
    return f"{did(main)}{others}" + f": {shorten(main.text, _TEXT_CHARS)}" * bool(main.text)
