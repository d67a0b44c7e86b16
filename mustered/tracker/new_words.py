"""What was written on an item, its issue or their questions after some commit. It is read from git, not the daemon."""

import re
from collections.abc import Iterator

from mustered.files import layouts, paths
from mustered.files.errors import Unreadable
from mustered.files.items import ItemFile
from mustered.files.paths import Kind
from mustered.model.changes import Change, Entry
from mustered.model.frozen import frozen
from mustered.model.items import Comment, Item, ItemType, LinkKind
from mustered.model.members import SYSTEM, is_stranger
from mustered.model.names import new_id, one_line
from mustered.model.reviews import Remark, Spot
from mustered.model.reviews import where as place_in_words
from mustered.rules import quoted_code, review_descriptions
from mustered.rules.board_queries import linked, parent_of
from mustered.store.conditions import among, having
from mustered.store.git import diffs, file_history
from mustered.store.git.history import History, authored
from mustered.store.git.objects import Objects
from mustered.store.git.tree_merge import adoption_id
from mustered.store.index import timeline
from mustered.store.session import Session
from mustered.store.state.code_news import News
from mustered.tracker.reviews import new_remarks
from mustered.tracker.reviews.new_remarks import NewRemark

_TEXTS = ("title", "description")
_GIST_CHARS = 12
_LINK = re.compile(r"\[(.*?)\]\(\S*\)")


@frozen
class Words:
    """One comment, or one edit of a title or a description."""

    mark: str
    """The same in every clone, and after a rebase. It begins with its gist."""
    author: str
    did: str
    """As “commented on WEB-12”."""
    text: str
    binds: bool
    """An agent may not merge, hand off or close without having seen it."""
    is_untrusted: bool = False
    """Some of its text is a stranger's."""
    is_on_the_forge: bool = False
    """Its item is told when the run has ended, so no briefing holds it yet."""
    is_loose: bool = False
    """It was committed by hand, and no briefing holds it until the daemon has adopted it."""
    remark_id: str | None = None
    """Set where it is a review, or was said in a pull request's thread."""

    @property
    def gist(self) -> str:
        return gist_in(self.mark)


def gist_of(change: Change) -> str:
    """What a change says, for one that has words. A wake-up knows no more of the words that caused it."""
    has_words = change.item_id and change.new is not None and change.field in ("comment", "review", *_TEXTS)
    return _gist(change.item_id, change.field, change.new) if has_words else ""


def gist_in(mark: str) -> str:
    return mark[:_GIST_CHARS]


def mark_of(comment: Comment) -> str:
    return _gist(comment.item_id, "comment", comment.body) + comment.id


def mark_of_remark(remark: Remark) -> str:
    return _gist(remark.item_id, "review", remark.text) + remark.id


def since(session: Session, commit: str, item: Item, agent: str) -> list[Words]:
    """What is news to the agent, oldest first. That leaves out its own edits, and other agents' comments."""
    head, objects = session.view.head, Objects(session.workspace.git_dir)
    if head == commit or not objects.has(commit):
        return []
    history = History(objects)
    items = {each.id: each for each in _heard(session, item)}
    comments, is_edited = _differences(history, commit, head, items)
    loose = list(_unadopted(session, history, items))
    said = new_remarks.since(session, history.differences, commit, item.id)
    in_review = list(filter(None, map(_in_review, said)))
    if not (comments or is_edited or loose or in_review):
        return []

    places = {str(each.id): place for place, each in enumerate(objects.commits(head, commit))}
    with timeline.current(session.workspace, session.view) as past:
        where = timeline.of_items(list(items)) & having(field=("comment", "review", *_TEXTS))
        where &= among("commit_id", places)
        entries = past.page(where, 0)[::-1]
    found = [
        (places[entry.commit], "", _edit(entry, items[change.item_id or ""], is_own=change.item_id == item.id))
        for entry in entries
        if (change := entry.changes[0]).field in _TEXTS and entry.actor.name != agent
    ]
    latest = {gist_of(entry.changes[0]): entry for entry in entries}
    by_hand = {comment.id: made_in for comment, made_in in loose}
    for adoption in {entry.commit for entry in entries if history.author(entry.commit).name == SYSTEM.handle}:
        by_hand |= _adopted_in(objects, adoption)
    for comment, is_new in (*comments, *((each, True) for each, _ in loose)):
        entry = latest.get(gist_in(mark_of(comment)))
        author = comment.author if is_new or not entry or is_stranger(comment.author) else entry.actor.name
        member = session.view.members.get(author)
        if author != SYSTEM.handle and not (member and member.is_agent):
            did = f"{'commented' if is_new else 'edited a comment'} on {_named(items[comment.item_id])}"
            is_untrusted = is_stranger(author)
            text, is_loose = comment.body.strip(), any(comment is each for each, _ in loose)
            words = Words(mark_of(comment), author, did, text, not is_untrusted, is_untrusted, is_loose=is_loose)
            made_in = (is_new and by_hand.get(comment.id)) or (entry.commit if entry else head)
            found.append((places.get(made_in, -1), comment.created, words))
    for created, words in in_review:
        entry = latest.get(words.gist)
        found.append((places.get(entry.commit if entry else head, -1), created, words))
    return [words for _, _, words in sorted(found, key=lambda each: each[:2])]


def on_the_forge(news: News) -> Words:
    author, _, text = news.text.partition(" ")
    did, _, quoted = text.partition("\n\n")
    did = _LINK.sub(r"\1", did).removesuffix(".")
    return Words(_gist(news.key), author, did, quoted, binds=True, is_on_the_forge=True)


def _in_review(new: NewRemark) -> tuple[str, Words] | None:
    """With its time. An approval's text is passed on, and stops nothing."""
    remark, is_untrusted = new.remark, is_stranger(new.remark.author)
    if not (new.asks or (remark.text and (remark.is_persons or is_untrusted))):
        return None
    did, code = review_descriptions.did(remark), ""
    if new.thread:
        spot = new.thread[0].spot or Spot("")
        verb = "reopened" if not remark.text else "edited a comment in" if new.is_edit else "wrote in"
        place = one_line(place_in_words(spot.path, spot.side, spot.start_line, spot.line))
        did = f"{verb} thread {new.thread[0].thread_id} on {place}"
        code = quoted_code.numbered(spot.code, spot.start_line) if spot.code else ""
    text = "\n\n".join(filter(None, (code, remark.text or "(No text.)")))
    return remark.created, Words(
        mark_of_remark(remark), remark.author, did, text, new.asks, is_untrusted, remark_id=remark.id
    )


def _heard(session: Session, item: Item) -> list[Item]:
    own = list(filter(None, (item, parent_of(session.view, item))))
    blockers = (blocker for each in own for blocker in linked(session.view, each, LinkKind.BLOCKED_BY))
    return [*own, *(each for each in blockers if each.type is ItemType.QUESTION)]


def _named(item: Item) -> str:
    """An answer means nothing without its question."""
    return f"{item.ref} (“{item.title}”)" if item.type is ItemType.QUESTION else item.ref


def _gist(*parts: str | None) -> str:
    return new_id(_GIST_CHARS, source="\0".join((part or "").strip() for part in parts).encode())


def _differences(
    history: History, commit: str, head: str, items: dict[str, Item]
) -> tuple[list[tuple[Comment, bool]], bool]:
    """The comments that differ, each with whether it is new, and whether a title or a description does."""
    comments, is_edited = [], False
    for (kind, _), (old, new) in history.differences.pairs(commit, head).items():
        if new and new.place.key in items and kind in (Kind.COMMENT, Kind.ITEM):
            was, now = (history.differences.read(version).content for version in (old, new))
            if isinstance(now, Comment) and not (isinstance(was, Comment) and was.body == now.body):
                comments.append((now, old is None))
            elif isinstance(was, ItemFile) and isinstance(now, ItemFile):
                is_edited |= any(getattr(was.item, key) != getattr(now.item, key) for key in _TEXTS)
    return comments, is_edited


def _unadopted(session: Session, history: History, items: dict[str, Item]) -> Iterator[tuple[Comment, str]]:
    """Comments that were committed by hand, as they will be once the daemon has adopted them, each with its commit."""
    objects, head = history.objects, session.view.head
    owners = {key: item for item in items.values() for key in (item.id, item.ref)}
    for file in session.view.files(Kind.LOOSE_COMMENT):
        if (item := owners.get(file.key)) and (blob := objects.blob(head, file.path)):
            try:
                body = layouts.parse(Kind.LOOSE_COMMENT, objects.text_file(blob)).body
            except Unreadable:  # It is listed as a problem, and its author is told.
                continue
            first = file_history.first(objects, head, file.path)
            author, time = history.author(first.made_in), authored(objects.commit(first.made_in))
            name = author.email or author.name
            yield Comment(adoption_id(first), file.path, item.id, name, time.isoformat(), body), first.made_in


def _adopted_in(objects: Objects, commit: str) -> dict[str, str]:
    """By the id of each comment that this commit adopted, the commit in which a person wrote it."""
    parent = objects.parents(commit)[0]
    gone = [delta.path for delta in objects.diff(parent, commit) if not delta.new]
    loose = [path for path in gone if (place := paths.classify(path)) and place.kind is Kind.LOOSE_COMMENT]
    return {adoption_id(first := file_history.first(objects, parent, path)): first.made_in for path in loose}


def _edit(entry: Entry, item: Item, *, is_own: bool) -> Words:
    """Agents keep an issue's description up to date as its tasks go on, which is no reason to hold those."""
    change, is_untrusted = entry.changes[0], is_stranger(item.created_by)
    did = f"edited the {change.field} of {item.ref}" + f", first written by {item.created_by}" * is_untrusted
    text = change.new if change.field == "title" else "\n".join(diffs.unified(change.old, change.new, context=1))
    mark = _gist(item.id, change.field, change.new) + new_id(source=f"{entry.time} {change.old}".encode())
    return Words(mark, entry.actor.name, did, text or "", is_own or not entry.actor.is_agent, is_untrusted)
