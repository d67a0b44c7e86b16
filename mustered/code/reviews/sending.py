"""Making the caller's comments and reviews, and committing them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NotRequired

from typing_extensions import TypedDict

from mustered.code.diffs.spots import Version
from mustered.code.reviews import consequences
from mustered.code.reviews.consequences import Sent
from mustered.files.document import clean_body
from mustered.model.code import Pull
from mustered.model.errors import Invalid, NotFound
from mustered.model.items import Item
from mustered.model.names import parse_choice
from mustered.model.reviews import Remark, Side
from mustered.model.times import instant
from mustered.rules import threads as thread_rules
from mustered.rules.review_descriptions import did
from mustered.store.session import Session
from mustered.store.transaction import Transaction
from mustered.tracker.reviews import remarks

MOST_CHARS = 60_000
"""GitHub takes little more."""


class NewComment(TypedDict):
    """It has a `path`, or the `thread` that it replies to."""

    text: str
    path: NotRequired[str | None]
    line: NotRequired[int | None]
    start_line: NotRequired[int | None]
    side: NotRequired[str | None]
    thread: NotRequired[str | None]


def checked_text(session: Session, text: str) -> str:
    """An agent's text is masked. A person's is saved as it is, or refused."""
    if len(text) > MOST_CHARS:
        raise Invalid(f"a comment or a review is at most {MOST_CHARS:,} characters long")
    if session.actor.is_agent:
        return clean_body(session.mask(text))
    session.mask.refuse("the text", text, by_agent=False)
    return clean_body(text)


def comment(session: Session, item: Item, pull: Pull, version: Version | None, given: NewComment) -> Remark:
    """Checked against the pull request, and not yet written. `threads.version_of` gives the version."""
    if not (text := checked_text(session, given["text"])):
        raise Invalid("the comment is empty")
    remark, path, side = remarks.new(session, item, pull, text), given.get("path"), given.get("side")
    if thread := given.get("thread"):
        first = thread_named(session, pull, thread)[0]
        return replace(remark, item_id=first.item_id, thread=first.thread_id)
    if not path:
        raise Invalid("say what the comment is on", hint="give a path and a line, or the thread that it replies to")
    if version is None:
        raise NotFound(f"the commits of {pull.name} are gone", hint="comment on the item, or reply in a thread")
    spot = version.spot(
        path, parse_choice(Side, side, "side") if side else None, given.get("start_line"), given.get("line")
    )
    return replace(remark, commit=version.commit, spot=spot)


def thread_named(session: Session, pull: Pull, typed: str) -> list[Remark]:
    """By its own id, or that of one of its comments."""
    wanted = typed.strip().lower()
    for thread_id, own in thread_rules.by_thread(remarks.of_pull(session, pull)).items():
        if wanted == thread_id or any(remark.id == wanted for remark in own):
            return own
    raise NotFound(f"{pull.name} has no thread “{typed}”", hint="`mustered pr threads` lists them")


def write(tx: Transaction, item: Item, pull: Pull, said: Sequence[Remark], review: Remark | None = None) -> Sent:
    """Into a commit that the caller makes. Nothing follows from it: `send` sees to that."""
    me, now = tx.actor, instant(tx.now)
    # A draft may be older than its author's handle, and than this pull request.
    said = [replace(each, author=me.handle, repository=pull.repository, pull=pull.number) for each in said]
    said = [replace(each, created=now, review=review.id if review else None) for each in said]
    written = remarks.add(tx, *said, *([replace(review, created=now)] if review else []))
    sent = Sent(item, pull, written[-1] if review else None, written[: len(said)])
    for remark in [sent.review] if sent.review else written:
        tx.say(item.ref, did(remark, imperative=True))
    return sent


def send(
    session: Session,
    item: Item,
    work: Callable[[Transaction, Item], Sent],
    then: Callable[[Transaction, Sent], None] | None = None,
) -> Sent:
    """Commit what `work` writes, with all that follows from it. `then` runs while other writers still wait."""

    def commit(tx: Transaction) -> Sent:
        sent = work(tx, tx.view.item(str(item.name)))
        consequences.in_the_commit(tx, sent)
        tx.commit()
        if then:
            then(tx, sent)
        return sent

    sent = Transaction.run(session.workspace, session.caller, commit)
    Session.run(session.workspace, session.caller, lambda later: consequences.after_the_commit(later, sent))
    return sent
