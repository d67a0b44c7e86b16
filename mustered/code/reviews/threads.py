"""Reading a pull request's threads, placed on its code. `tracker.reviews.remarks` reads them without the code."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from mustered.code.diffs.spots import Version, commit_named
from mustered.code.forge_threads import ledgers
from mustered.code.forge_threads.ledgers import Unsent
from mustered.code.mirrors.mirror import Mirror
from mustered.model.code import Pull
from mustered.model.errors import NotFound
from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.reviews import Draft, Placed, Remark, Review, Spot, Thread
from mustered.rules import threads as thread_rules
from mustered.store.index import reviews as review_index
from mustered.store.session import Session
from mustered.store.state.repositories import REPOSITORIES
from mustered.store.state.review_drafts import Kept
from mustered.tracker.reviews import remarks

P = TypeVar("P", bound=Placed)


@frozen
class Discussion:
    number: int | None
    """The pull request's. Without one, the threads are where they were written."""
    commit: str
    """The one that the threads are placed on."""
    threads: Sequence[Thread]
    drafts: Sequence[Draft]
    """Yours."""
    reviews: Sequence[Review]
    last_reviewed: str | None
    """The commit of your last review."""
    unsent: Unsent | None = None
    """What has not reached the repository's hosted forge yet."""


def placed(session: Session, pull: Pull, commit: str | None = None) -> list[Thread]:
    """Oldest first, on the pull request's latest commit unless another is given."""
    return _threads(version_of(session, pull, commit), remarks.of_pull(session, pull))


def unanswered(session: Session, pull: Pull) -> list[Thread]:
    return [thread for thread in placed(session, pull) if thread.is_unanswered]


def discussion(session: Session, pull: Pull, commit: str | None = None) -> Discussion:
    """As the caller sees it."""
    version, said, me = version_of(session, pull, commit), remarks.of_pull(session, pull), session.me
    threads, reviews = _threads(version, said), thread_rules.reviews(said)
    drafts = [_draft(version, kept, threads) for kept in remarks.own_drafts(session, pull)]
    last = next((review.commit for review in reversed(reviews) if me and review.author == me.handle), None)
    unsent = ledgers.unsent(session, pull, version.mirror.forge.name) if version else None
    placed_on = version.commit if version else pull.head_commit
    return Discussion(pull.number, placed_on, threads, drafts, reviews, last or None, unsent)


def with_comment(session: Session, pull: Pull, comment_id: str) -> Thread | Draft | None:
    """The caller's draft with that id, or the thread that holds the comment. No other is placed."""
    said, version = remarks.of_pull(session, pull), version_of(session, pull)
    kept = next((each for each in remarks.own_drafts(session, pull) if each.remark.id == comment_id), None)
    wanted = (comment_id, kept and kept.remark.thread)
    own = (
        own
        for thread_id, own in thread_rules.by_thread(said).items()
        if thread_id in wanted or any(r.id == comment_id for r in own)
    )
    threads = _threads(version, next(own, []))
    return _draft(version, kept, threads) if kept else next(iter(threads), None)


def without_a_pull(session: Session, item: Item) -> Discussion:
    """All that was said on an item, where this installation knows no pull request of it: as in a teammate's clone."""
    said = review_index.of_items(session.view, [item.id])
    return Discussion(None, "", thread_rules.threads(said), [], thread_rules.reviews(said), None)


def version_of(session: Session, pull: Pull, commit: str | None = None) -> Version | None:
    """None where the server has the pull request's code no longer."""
    repository = next((each for each in REPOSITORIES.all(session.state).values() if each.id == pull.repository), None)
    if repository is None:
        return None
    mirror = Mirror(session, repository)
    found = commit_named(mirror, commit or pull.head_commit)
    if commit and not found:
        raise NotFound(f"{pull.name} has no commit “{commit}”", hint="`mustered pr show` lists its commits")
    return Version(mirror, pull, found) if found and mirror.objects.has(pull.base_commit) else None


def _threads(version: Version | None, said: Sequence[Remark]) -> list[Thread]:
    spots = {remark.id: remark.spot for remark in said}
    return [_placed(version, thread, spots.get(thread.id)) for thread in thread_rules.threads(said)]


def _draft(version: Version | None, kept: Kept, threads: Sequence[Thread]) -> Draft:
    remark, spot = kept.remark, kept.remark.spot or Spot("")
    own = Placed(remark.id, remark.commit, spot.path, spot.side, spot.start_line, spot.line, spot.code, False)
    place = next((each for each in threads if each.id == remark.thread), None) or _placed(version, own, remark.spot)
    shown: dict[str, Any] = {name: getattr(place, name) for name in vars(own)} | {"id": remark.id}
    return Draft(**shown, thread=remark.thread, text=remark.text, time=kept.touched)


def _placed(version: Version | None, written: P, spot: Spot | None) -> P:
    if version and spot and not spot.code:
        spot = replace(spot, code=version.code_at(written.commit, spot))
        written = replace(written, code=spot.code)
    if not (version and spot and (now := version.follow(written.commit, spot))):
        return replace(written, is_outdated=True)
    return replace(written, path=now.path, start_line=now.start_line, line=now.line)
