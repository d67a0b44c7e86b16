"""Reading and writing a pull request's remarks. Nothing here looks at the code."""

import posixpath
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

from mustered.files import paths
from mustered.files import reviews as review_files
from mustered.files.document import Document
from mustered.model.code import Pull
from mustered.model.forges import PullState
from mustered.model.items import Item
from mustered.model.names import new_id, slugify
from mustered.model.reviews import Remark, Review, Thread
from mustered.model.times import instant, parse_stamp
from mustered.rules import threads as thread_rules
from mustered.store.index import proofs
from mustered.store.index import reviews as review_index
from mustered.store.session import Session
from mustered.store.state import repositories, review_drafts
from mustered.store.state.review_drafts import DRAFTS, Kept
from mustered.store.transaction import Transaction

_LOST_DRAFTS_KEPT = timedelta(days=90)
_MOMENT = timedelta(milliseconds=1)


def threads(session: Session, pull: Pull) -> list[Thread]:
    """Oldest first, each where it was written. `code.reviews.threads.placed` finds where they are now."""
    return thread_rules.threads(of_pull(session, pull))


def unanswered(session: Session, pull: Pull) -> list[Thread]:
    return [thread for thread in threads(session, pull) if thread.is_unanswered]


def reviews(session: Session, pull: Pull) -> list[Review]:
    """Oldest first."""
    return thread_rules.reviews(of_pull(session, pull))


def of_pull(session: Session, pull: Pull) -> list[Remark]:
    """Oldest first: its reviews, and all that was said in its threads."""
    ids = item_ids(session, pull)
    if not (found := review_index.of_items(session.view, ids)):
        return []
    goes_on = _goes_on_in(session, pull, ids)
    in_threads = {r.file for own in thread_rules.by_thread(found).values() if goes_on(own[0]) for r in own}
    return [remark for remark in found if remark.file in in_threads or (remark.verdict and _names(remark, pull))]


def lasting_reviews(session: Session, pull: Pull) -> list[Remark]:
    """Oldest first: its own reviews, and those of the pull requests that it takes the place of."""
    ids = item_ids(session, pull)
    found = [remark for remark in review_index.of_items(session.view, ids) if remark.verdict]
    return list(filter(_goes_on_in(session, pull, ids), found)) if found else []


def drafts(session: Session, pull: Pull) -> list[Kept]:
    """Everyone's, oldest first. One that is on the board was sent, by a process that then died."""
    ids = item_ids(session, pull)
    if not (found := review_drafts.of_items(session.state, ids)):
        return []
    goes_on, sent = _goes_on_in(session, pull, ids), {r.id for r in review_index.of_items(session.view, ids)}
    members = {member.id for member in session.view.members.values()}
    return [each for each in found if each.member_id in members and goes_on(each.remark) and each.remark.id not in sent]


def own_drafts(session: Session, pull: Pull) -> list[Kept]:
    return [kept for kept in drafts(session, pull) if session.me and kept.member_id == session.me.id]


def forget_lost_drafts(session: Session) -> None:
    """Those of a deleted item or a removed member. Either may come back, so they are kept for a while."""
    view, long_ago = session.view, instant(session.now - _LOST_DRAFTS_KEPT)
    for key, kept in DRAFTS.all(session.state).items():
        if kept.touched < long_ago and not (view.matching(kept.remark.item_id) and view.member_with_id(kept.member_id)):
            DRAFTS.delete(session.state, key)


def item_ids(session: Session, pull: Pull) -> list[str]:
    """A release has several: its issues, and the tasks that ask for its approval."""
    return [each for flag in (False, True) for each in repositories.items_of(session.state, pull, approves=flag)]


def _names(remark: Remark, pull: Pull) -> bool:
    return remark.pull in (None, pull.number) and remark.repository in ("", pull.repository)


def _goes_on_in(session: Session, pull: Pull, ids: list[str]) -> Callable[[Remark], bool]:
    """A thread lasts until its work is merged. So a new pull request, repository or server does not end it."""
    known = repositories.pulls_of(session.state, *ids)
    place = next((n for n, other in enumerate(known) if other.key == pull.key), -1)
    ended = {(other.repository, other.number) for other in known}
    for earlier in (other for other in known[place + 1 :] if other.is_release == pull.is_release):
        if earlier.state is PullState.MERGED:
            break
        ended.remove((earlier.repository, earlier.number))
    ended |= {(proof.repository, proof.pull) for proof in proofs.of_items(session.view, ids)}
    return lambda remark: _names(remark, pull) or (remark.repository or pull.repository, remark.pull) not in ended


def new(session: Session, item: Item, pull: Pull, text: str = "") -> Remark:
    """By the caller, on the pull request's latest commit. It has yet to get a verdict, a spot or a thread."""
    me = session.actor
    return Remark(
        new_id(),
        item.id,
        me.handle,
        instant(session.now),
        text,
        me.is_agent,
        pull.repository,
        pull.number,
        pull.head_commit,
    )


def add(tx: Transaction, *remarks: Remark, written: Document | None = None) -> list[Remark]:
    """They stay in this order. `written` is the file of one that was made by hand, whose other keys are kept."""
    earlier = review_index.of_items(tx.view, ids := {remark.item_id for remark in remarks})
    latest = {remark.thread_id: remark.created for remark in earlier}
    names = {item.id: str(item.name) for each in ids for item in tx.view.matching(each)}
    added: list[Remark] = []
    for remark in remarks:
        # A reply follows what it answers, and a review the last one, though this clock is behind.
        after = max(latest.get(remark.thread_id, ""), added[-1].created if added and not remark.forge_id else "")
        moment, last = parse_stamp(remark.created) or tx.now, parse_stamp(after)
        moment = last + _MOMENT if last and last >= moment and last.year < 9999 else moment
        file = paths.review(remark.item_id, moment, slugify(remark.author, "someone"), remark.id, _top(tx, remark))
        added.append(replace(remark, created=instant(moment), item=names.get(remark.item_id, ""), file=file))
        latest[remark.thread_id] = instant(moment)
    doc = written or review_files.blank()
    tx.write({r.file: tx.revised(doc, review_files.fields_of(r), review_files.body_of(r)) for r in added})
    return added


def reword(tx: Transaction, remark: Remark, text: str) -> None:
    tx.edit(remark.file, {}, review_files.body_of(replace(remark, text=text)))


def remove(tx: Transaction, remark: Remark) -> None:
    """The start of a thread keeps its place and its quote for as long as it has replies."""
    said = review_index.of_items(tx.view, [remark.item_id])
    thread = next(
        (own for own in thread_rules.by_thread(said).values() if any(r.id == remark.id for r in own)), [remark]
    )
    if not any(other.text and other.id != remark.id for other in thread):
        tx.write(dict.fromkeys(other.file for other in thread))
    elif remark.spot:
        reword(tx, remark, "")
    else:
        tx.write({remark.file: None})


def _top(tx: Transaction, remark: Remark) -> str:
    """A code repository may have a file or a submodule of the folder's name, or keep that folder in Git LFS."""
    (usual, spare), folder = paths.REVIEWS, paths.review_folder(remark.item_id)
    is_taken = any(tx.objects.blob(tx.base, name) for name in (usual, posixpath.dirname(folder), folder))
    return spare if is_taken or not tx.filters.takes_text(f"{folder}/comment.md") else usual
