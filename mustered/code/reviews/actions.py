"""Commenting on a pull request's lines, and reviewing it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Annotated

from mustered.code import tool_offers
from mustered.code.diffs.spots import commit_named
from mustered.code.forge_threads import ledgers
from mustered.code.mirrors.mirror import Mirror
from mustered.code.pulls import pull_requests, repository_refresh
from mustered.code.pulls.pull_requests import Number, Ref
from mustered.code.reviews import sending, threads
from mustered.code.reviews.consequences import Sent
from mustered.code.reviews.sending import NewComment
from mustered.code.reviews.threads import Discussion
from mustered.model.code import Pull
from mustered.model.errors import Conflict, Forbidden, Invalid, NotFound, Refused
from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.reviews import Draft, Remark, Review, Side, Thread, Verdict
from mustered.model.times import instant, parse_stamp
from mustered.registry.action import Doc, action
from mustered.rules import threads as thread_rules
from mustered.rules.permissions import Permission, require
from mustered.store.session import Session
from mustered.store.state.review_drafts import DRAFTS, Kept
from mustered.store.transaction import Transaction
from mustered.tracker import clashes
from mustered.tracker.reviews import remarks
from mustered.tracker.shapes import Done

ReadCommit = Annotated[str | None, Doc("The commit that you read. The latest, unless given.", tool=False)]
_MOST_COMMENTS = 200
_REPEAT = timedelta(minutes=1)


@frozen
class Commented:
    id: str
    """The comment's. A draft keeps it when it is sent."""
    thread: Thread | None
    draft: Draft | None


@frozen
class Reviewed(Review):
    number: int
    """The pull request's."""
    ref: str
    status: str
    assignee: str | None


@action(Permission.READ, "GET /items/{ref}/pull/threads", offered=tool_offers.pulls)
def list_review_threads(
    session: Session,
    ref: Ref = None,
    commit: Annotated[str | None, Doc("The commit to place them on. The latest, unless given.", tool=False)] = None,
    number: Number = None,
) -> Discussion:
    """List a pull request's threads of line comments, its reviews, and your drafts."""
    item = tool_offers.item_meant(session, ref)
    try:
        pull = pull_requests.of_item(session, item, number)
    except NotFound:
        found = threads.without_a_pull(session, item)
        if number or commit or not (found.threads or found.reviews):
            raise
        return found
    return threads.discussion(session, pull, commit)


@action(Permission.WORK, "POST /items/{ref}/pull/comments 201", offered=tool_offers.pulls)
def comment_on_code(
    session: Session,
    ref: Ref = None,
    *,
    text: str,
    path: str | None = None,
    line: Annotated[int | None, Doc("Without one, it is on the whole file.")] = None,
    start_line: Annotated[int | None, Doc("The first line of a range.")] = None,
    side: Annotated[str | None, Doc("`old` for removed lines.", choices=Side)] = None,
    thread: Annotated[str | None, Doc("Reply in the thread with this id.")] = None,
    commit: ReadCommit = None,
    draft: Annotated[bool, Doc("Keep it to yourself until you send your review.", tool=False)] = False,
    number: Number = None,
) -> Commented:
    """Comment on lines of a pull request, or reply in a thread."""
    item, pull = _meant(session, ref, number)
    pull = pull if thread else _looked_up(session, item, pull, commit)
    given = NewComment(text=text, path=path, line=line, start_line=start_line, side=side, thread=thread)
    remark = sending.comment(session, item, pull, None if thread else threads.version_of(session, pull, commit), given)
    if draft:
        _keep(session, pull, remark)
    else:
        sending.send(session, item, lambda tx, now: sending.write(tx, now, pull, [remark]))
    return _commented(session, pull, remark.id)


@action(Permission.WORK, "PATCH /items/{ref}/pull/comments/{comment}", offered=tool_offers.pulls)
def edit_review_comment(
    session: Session,
    ref: str,
    comment: Annotated[str, Doc("The id of a comment, a draft or a review.")],
    text: str,
    was: clashes.Was = None,
    number: Number = None,
) -> Commented:
    """Change the text of your own line comment, draft or review."""
    item, pull = _meant(session, ref, number)
    text = sending.checked_text(session, text)

    def work(tx: Transaction) -> str:
        kept = _own_draft(tx, pull, comment)
        remark = kept.remark if kept else _said(tx, pull, comment)
        if not kept and remark.author != tx.actor.handle:
            raise Forbidden(f"only {remark.author} can change what they wrote", hint="reply to it")
        if not (text or remark.verdict):
            raise Invalid("the comment is empty", hint="delete it instead")
        new = clashes.merged("the comment", text=clashes.Edit(text, was, remark.text))[0] or ""
        if kept:
            DRAFTS.put(tx.state, kept.key, replace(kept, remark=replace(remark, text=new), touched=instant(tx.now)))
        else:
            remarks.reword(tx, remark, new)
            tx.say(item.ref, f"edit a {'review' if remark.verdict else 'comment'} of {pull.name}")
        return remark.id

    return _commented(session, pull, Transaction.run(session.workspace, session.caller, work))


@action(Permission.WORK, "DELETE /items/{ref}/pull/comments/{comment}", offered=tool_offers.pulls)
def delete_review_comment(
    session: Session,
    ref: str,
    comment: Annotated[str, Doc("The id of a comment or a draft.")],
    number: Number = None,
) -> Done:
    """Delete your own line comment or draft. Its replies stay. An admin can delete anyone's comment."""
    item, pull = _meant(session, ref, number)

    def work(tx: Transaction) -> Done:
        if kept := _own_draft(tx, pull, comment):
            DRAFTS.delete(tx.state, kept.key)
            return Done("The draft is deleted.")
        if (remark := _said(tx, pull, comment)).verdict:
            raise Refused("a review cannot be deleted", hint="change its text, or send another review")
        if remark.author != tx.actor.handle:
            require(tx.actor, Permission.ADMIN, "delete someone else's comment")
        DRAFTS.delete(tx.state, Kept(tx.actor.id, remark, "").key)  # A process may have died as it sent this.
        remarks.remove(tx, remark)
        tx.say(item.ref, f"delete a comment of {pull.name}")
        return Done("The comment is deleted.")

    return Transaction.run(session.workspace, session.caller, work)


@action(Permission.WORK, "POST /items/{ref}/pull/threads/{thread}/resolve", offered=tool_offers.pulls)
def resolve_thread(session: Session, ref: str, thread: str, number: Number = None) -> Thread:
    """Mark a thread as settled. Only a person resolves one in which a person has written."""
    return _set_resolved(session, ref, thread, number, resolved=True)


@action(Permission.WORK, "POST /items/{ref}/pull/threads/{thread}/reopen", offered=tool_offers.pulls)
def reopen_thread(session: Session, ref: str, thread: str, number: Number = None) -> Thread:
    """Open a resolved thread again. A person's reply does that too."""
    return _set_resolved(session, ref, thread, number, resolved=False)


@action(Permission.WORK, "POST /items/{ref}/pull/reviews 201", offered=tool_offers.pulls)
def review_pull_request(
    session: Session,
    ref: str,
    text: Annotated[str, Doc("What you say about the change as a whole.")] = "",
    approve: bool = False,
    request_changes: Annotated[bool, Doc("The task goes back to its author.")] = False,
    commit: ReadCommit = None,
    comments: Annotated[Sequence[NewComment], Doc("Line comments and replies, besides your drafts.")] = (),
    number: Number = None,
) -> Reviewed:
    """Send your review of a pull request, with your drafts. It approves, requests changes, or only comments."""
    if approve and request_changes:
        raise Invalid("a review cannot both approve and request changes")
    if len(comments) > _MOST_COMMENTS:
        raise Invalid(f"a review takes at most {_MOST_COMMENTS} comments at once")
    verdict = Verdict.APPROVED if approve else Verdict.CHANGES_REQUESTED if request_changes else Verdict.COMMENTED
    item, seen = _meant(session, ref, number)
    pull = _looked_up(session, item, seen, None if approve else commit)
    version = threads.version_of(session, pull, commit or (seen.head_commit if approve else None))
    review = replace(remarks.new(session, item, pull, sending.checked_text(session, text)), verdict=verdict)
    review = replace(review, commit=version.commit) if version else review
    _check_verdict(session, pull, review)
    given = [sending.comment(session, item, pull, version, each) for each in comments]

    def work(tx: Transaction, now: Item) -> Sent:
        said = [*(kept.remark for kept in remarks.own_drafts(tx, pull)), *given]
        if not said and (same := _just_sent(tx, pull, review)):
            return Sent(now, pull, same, [])
        _check_substance(tx, pull, review, said)
        return sending.write(tx, now, pull, [replace(r, text=sending.checked_text(tx, r.text)) for r in said], review)

    def drop_drafts(tx: Transaction, sent: Sent) -> None:
        for remark in sent.remarks:
            DRAFTS.delete(tx.state, Kept(tx.actor.id, remark, "").key)

    sent = sending.send(session, item, work, drop_drafts)

    def outcome(later: Session) -> Reviewed:
        shown = next(each for each in remarks.reviews(later, pull) if sent.review and each.id == sent.review.id)
        now = later.view.item(str(item.name))
        return Reviewed(**vars(shown), number=pull.number, ref=now.ref, status=now.status, assignee=now.assignee)

    return Session.run(session.workspace, session.caller, outcome)


def _check_verdict(session: Session, pull: Pull, review: Remark) -> None:
    if review.verdict is not Verdict.COMMENTED and not pull.is_open:
        raise Refused(f"{pull.name} is {pull.state} already", hint="send your comments as a review with no verdict")
    if review.verdict is Verdict.APPROVED and pull.author == session.actor.handle and not pull.is_release:
        raise Forbidden(f"you opened {pull.name}, so you cannot approve it", hint="ask someone else to review it")
    if review.verdict is Verdict.APPROVED and review.commit != pull.head_commit:
        text = f"{pull.name} has moved on to {pull.head_commit[:10]} since {review.commit[:10]}, so nothing was sent"
        raise Conflict(text, hint="read what is new, and approve again")


def _check_substance(session: Session, pull: Pull, review: Remark, said: Sequence[Remark]) -> None:
    if review.text or said or review.verdict is Verdict.APPROVED:
        return
    if review.verdict is Verdict.COMMENTED:
        raise Invalid("the review is empty", hint="approve, request changes, or write something")
    if all(thread.is_resolved for thread in remarks.threads(session, pull)):
        raise Invalid("say what has to change", hint="give a text, or comment on a line first")


def _just_sent(session: Session, pull: Pull, review: Remark) -> Remark | None:
    """The same review, where it is sent again with nothing in between."""
    for last in remarks.of_pull(session, pull)[-1:]:
        is_same = all(getattr(last, key) == getattr(review, key) for key in ("author", "commit", "verdict", "text"))
        if is_same and abs(session.now - (parse_stamp(last.created) or session.now)) < _REPEAT:
            return last
    return None


def _meant(session: Session, ref: str | None, number: int | None) -> tuple[Item, Pull]:
    item = tool_offers.item_meant(session, ref)
    ledgers.watch(session, pull := pull_requests.of_item(session, item, number))
    return item, pull


def _looked_up(session: Session, item: Item, pull: Pull, commit: str | None) -> Pull:
    """As it stands now, unless the caller names a commit that is here. No outage or refusal stops a review."""
    mirror = Mirror.of(session, item.board)
    return pull if commit and commit_named(mirror, commit) else repository_refresh.last_seen(mirror, pull)[0]


def _keep(session: Session, pull: Pull, remark: Remark) -> None:
    """Drafts keep their order, however quickly they come."""
    last = next((parse_stamp(kept.remark.created) for kept in reversed(remarks.own_drafts(session, pull))), None)
    created = instant(max(session.now, last + timedelta(milliseconds=1)) if last else session.now)
    kept = Kept(session.actor.id, replace(remark, created=created), instant(session.now))
    DRAFTS.put(session.state, kept.key, kept)


def _own_draft(session: Session, pull: Pull, typed: str) -> Kept | None:
    return next((kept for kept in remarks.own_drafts(session, pull) if kept.remark.id == typed.strip().lower()), None)


def _said(session: Session, pull: Pull, typed: str) -> Remark:
    for remark in remarks.of_pull(session, pull):
        if remark.id == typed.strip().lower() and (remark.text or remark.verdict):
            ledgers.refuse_taken(pull, remark)
            return remark
    raise NotFound(f"{pull.name} has no comment “{typed}”", hint="`mustered pr threads` lists them")


def _set_resolved(session: Session, ref: str, typed: str, number: int | None, *, resolved: bool) -> Thread:
    item, pull = _meant(session, ref, number)

    def work(tx: Transaction, now: Item) -> Sent:
        own = sending.thread_named(tx, pull, typed)
        remark = replace(remarks.new(tx, now, pull), item_id=own[0].item_id, thread=own[0].thread_id, resolved=resolved)
        if not thread_rules.may_resolve(remark, own):
            doing = "resolve" if resolved else "reopen"
            raise Forbidden(f"only a person can {doing} a thread in which a person has written", hint="reply in it")
        is_so = all(thread.is_resolved == resolved for thread in thread_rules.threads(own))
        return sending.write(tx, now, pull, [] if is_so else [remark])

    sending.send(session, item, work)
    if found := _commented(session, pull, sending.thread_named(session, pull, typed)[0].thread_id or "").thread:
        return found
    raise NotFound(f"the thread “{typed}” was deleted")


def _commented(earlier: Session, pull: Pull, remark_id: str) -> Commented:
    found = Session.run(earlier.workspace, earlier.caller, lambda now: threads.with_comment(now, pull, remark_id))
    return Commented(remark_id, *((None, found) if isinstance(found, Draft) else (found, None)))
