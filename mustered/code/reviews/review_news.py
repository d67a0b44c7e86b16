"""The daemon's part in reviews. It goes by each file's author, so one made by hand or on a forge counts too."""

from collections.abc import Iterator, Sequence

from mustered.code.pulls import repository_events
from mustered.code.reviews import consequences
from mustered.model.changes import Actor, Entry
from mustered.model.code import Outcome, Pull
from mustered.model.errors import Refused
from mustered.model.forges import PullState
from mustered.model.items import Item
from mustered.model.reviews import Remark, Verdict
from mustered.model.runs import Why
from mustered.rules.review_descriptions import did
from mustered.rules.wakeups import Wakeup, can_wake
from mustered.runs import queue
from mustered.runs.reviews import verdicts
from mustered.store.git.history import History
from mustered.store.git.objects import Objects
from mustered.store.session import Session
from mustered.store.state import merge_queue, repositories, seen_actions
from mustered.store.transaction import Transaction
from mustered.tracker import new_words, unseen_words
from mustered.tracker.reviews import new_remarks, open_threads
from mustered.tracker.reviews.new_remarks import NewRemark


def since(session: Session, history: History, cursor: str) -> list[NewRemark]:
    """Each is news once, however history is rearranged."""
    found = new_remarks.since(session, history.differences, cursor)
    return [each for each in found if not seen_actions.has(session.state, _mark(each))]


def send_back(tx: Transaction, said: Sequence[NewRemark], entries: Sequence[Entry]) -> None:
    """An action has moved the task already, and where a person has put it since is where it stays."""
    changes = (change for entry in entries if queue.is_a_persons(entry) for change in entry.changes)
    moved = {change.item_id for change in changes if change.field == "status"}
    for item, pull, _ in _requests(tx, said):
        if item.id not in moved and item.path not in tx.avoid:
            try:
                consequences.send_back(tx, item, pull)
            except Refused:  # Its file cannot be read, which people are told of. The request still holds the merge.
                continue
            tx.settle()


def follow(session: Session, said: Sequence[NewRemark], entries: Sequence[Entry]) -> None:
    """It expects a transaction on the state, in which the other wake-ups of these commits are queued already."""
    changes = (change for entry in entries for change in entry.changes)
    if moved := {change.item_id for change in changes if change.item_id and change.field == "status"}:
        verdicts.follow_moves(session, moved)
    for _, pull, request in _requests(session, said):
        consequences.unqueue(session, pull, request.remark)
    for item, pull, each in _placed(session, [each for each in said if each.asks]):
        _wake(session, item, pull, each.remark)
    seen_actions.add(session.state, map(_mark, said))


def _mark(each: NewRemark) -> str:
    return f"remark {new_words.mark_of_remark(each.remark)} {each.remark.verdict}"


def _placed(session: Session, said: Sequence[NewRemark]) -> Iterator[tuple[Item, Pull, NewRemark]]:
    for each in said:
        for item in session.view.matching(each.remark.item_id)[:1]:
            named = (pull for pull in repositories.pulls_of(session.state, item.id) if pull.number == each.remark.pull)
            if pull := next(named, None) or open_threads.pull_of(session, item):
                yield item, pull, each


def _requests(session: Session, said: Sequence[NewRemark]) -> Iterator[tuple[Item, Pull, NewRemark]]:
    """The new requests for changes that stand. Whoever has merged since has overruled them."""
    new = [each for each in said if each.remark.verdict is Verdict.CHANGES_REQUESTED and not each.is_edit]
    for item, pull, each in _placed(session, new):
        queued = merge_queue.queued(session.state, pull)
        is_overruled = (
            queued
            and any(one.member_id == queued.approver_id for one in verdicts.approvals(session, pull))
            and Objects(session.workspace.git_dir).blob(queued.board_commit, each.remark.file)
        )
        if pull.is_open and not is_overruled and each.remark.author in verdicts.requests(session, pull):
            yield item, pull, each


def _wake(session: Session, item: Item, pull: Pull, remark: Remark) -> None:
    """The agent that holds the item answers. While a person reviews it, its author does."""
    if pull.is_release and pull.is_open:
        note = f"{remark.author} {did(remark)}.{repository_events.quoted(remark.text)}"
        repository_events.about(session, pull, f"remark {remark.id}", Outcome.WAKE_OWNER, note, lasting=True)
    if pull.is_release or pull.reverts or pull.state is PullState.MERGED or not item.is_open:
        return
    holder, author = (session.view.members.get(handle or "") for handle in (item.assignee, item.handed_off_by))
    agent, why = (holder, Why.CHANGED) if holder and holder.is_agent else (author, Why.MENTIONED)
    if agent and can_wake(session.view, agent, item, mentioned=why.is_addressed):
        text = f"{remark.author} {did(remark) if remark.verdict else f'commented on {pull.name}'}"
        wakeup = Wakeup(agent, item, why, text, gist=new_words.gist_in(new_words.mark_of_remark(remark)))
        if not unseen_words.has_seen(session, wakeup):
            cause = Entry(session.view.head, remark.created, Actor(remark.author), ())
            # Whoever has sent a review is no longer typing.
            queue.enqueue(session, wakeup, cause, at_once=bool(remark.verdict or remark.review))
