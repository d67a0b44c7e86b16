"""What happened in a repository, told to its item once. It waits in the state while a run is at work on that item."""

from dataclasses import replace

from mustered.code.pulls import pull_items
from mustered.model.code import Outcome, Pull
from mustered.model.errors import Refused
from mustered.model.forges import PullState
from mustered.model.items import Item
from mustered.model.names import fence_for, new_id
from mustered.model.runs import Why
from mustered.rules.board_queries import parent_of
from mustered.rules.merge_rights import closes_when_landed
from mustered.rules.wakeups import Wakeup
from mustered.runs import queue
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON, Session
from mustered.store.state import code_news, repositories
from mustered.store.state.code_news import News
from mustered.store.state.merge_queue import APPROVALS
from mustered.store.transaction import Transaction
from mustered.tracker import unseen_words
from mustered.tracker.items import comments, edits, ranks
from mustered.tracker.new_words import on_the_forge
from mustered.tracker.team import alerts

_MOST_ROUNDS = 5
"""How often one cause sends a pull request back. News starts the breaker's count afresh, so it needs its own limit."""
_QUOTED_CHARS = 6000


def about(session: Session, pull: Pull, key: str, outcome: Outcome, text: str, *, lasting: bool = False) -> None:
    """A release has no author. Its issues are blocked, so their owners are woken on the approval tasks."""
    outcome = Outcome.WAKE_OWNER if pull.is_release else outcome
    if pull.reverts and outcome is not Outcome.REOPEN:  # It is not the work of its task's author.
        outcome = Outcome.NOTE
    for item_id in repositories.items_of(session.state, pull, approves=pull.is_release):
        code_news.add(
            session.state,
            News(f"{_prefix(pull)}{key} {item_id}", item_id, outcome, text, None if lasting else pull.head_commit),
        )


def about_failed_checks(session: Session, pull: Pull, cause: str, text: str, *, alert_key: str) -> None:
    """Once for each commit. When the author has had its rounds, a person is told instead."""
    key = f"{cause} {pull.head_commit}"
    if has_rounds_left(session, pull, cause):
        about(session, pull, key, Outcome.SEND_BACK, text)
    elif not count(session, pull, key):
        for item in pull_items.of(session, pull):
            said = f"The checks of {item.ref}'s {pull.name} keep failing, so its author is no longer woken for them."
            alerts.alert(session, alerts.board_creator(session, item), said, once=alert_key, item_id=item.id)


def has_rounds_left(session: Session, pull: Pull, cause: str) -> bool:
    """Each round is news for every item of the pull request."""
    items = repositories.items_of(session.state, pull, approves=pull.is_release)
    return count(session, pull, f"{cause} ") < _MOST_ROUNDS * len(items)


def count(session: Session, pull: Pull, key: str) -> int:
    return code_news.count(session.state, _prefix(pull) + key)


def is_waiting(session: Session, pull: Pull, key: str) -> bool:
    return code_news.is_waiting(session.state, _prefix(pull) + key)


def withdraw(session: Session, pull: Pull, key: str) -> None:
    code_news.withdraw(session.state, _prefix(pull) + key)


def quoted(text: str) -> str:
    cut = text.strip()[:_QUOTED_CHARS]
    return f"\n\n{fence_for(cut)}\n{cut}\n{fence_for(cut)}" if cut else ""


def tell_all(session: Session) -> None:
    for news in code_news.ready(session.state):
        try:
            _tell(session, news)
        except Refused:
            continue  # Its file cannot be read just now, which is a problem that people are told of.


def _tell(session: Session, news: News) -> None:
    def work(tx: Transaction) -> None:
        if not code_news.is_ready(tx.state, news):
            return  # While this waited for its turn to write, another told it, or a run started on its item.
        item = next(iter(tx.view.matching(news.item_id)), None)
        heads = {pull.head_commit for pull in repositories.pulls_of(tx.state, news.item_id) if pull.is_open}
        is_for_closed = news.outcome in (Outcome.NOTE, Outcome.REOPEN)
        if item and (item.is_open or is_for_closed) and (news.head_commit is None or news.head_commit in heads):
            settled = replace(news, outcome=_outcome(tx, item, news.outcome))
            _write(tx, item, settled)
            tx.commit()
            with atomic(tx.state):
                _wake(tx, tx.item_at(item.path), settled)
        code_news.mark_told(tx.state, news)

    Transaction.run(session.workspace, DAEMON, work)


def _outcome(session: Session, item: Item, outcome: Outcome) -> Outcome:
    """Some news depends on where its item is by the time that it is told."""
    if outcome not in (Outcome.LANDED, Outcome.TELL_REVIEWER):
        return outcome
    pulls = repositories.pulls_of(session.state, item.id)
    if outcome is Outcome.TELL_REVIEWER:
        approvals = (APPROVALS.get(session.state, pull.key) for pull in pulls)
        is_awaited = any(each and not each.is_queued and each.status == item.status for each in approvals)
        return Outcome.WAKE_ASSIGNEE if is_awaited else Outcome.NOTE
    if all(pull.approved_in != item.status for pull in pulls):
        return Outcome.NOTE
    tips = repositories.branches_of(session.state, pulls[0].repository, [item.id])
    has_more = any(pull.is_open or tips.get(pull.head, pull.head_commit) not in _heads(pulls) for pull in pulls)
    if has_more or not closes_when_landed(session.view, item):
        return Outcome.WAKE_ASSIGNEE
    # Someone may have written while the merge was being pushed.
    is_over_words = pulls[0].merged_by == item.assignee and unseen_words.are_left(session, item)
    return Outcome.WAKE_ASSIGNEE if is_over_words else Outcome.CLOSE


def _heads(pulls: list[Pull]) -> set[str]:
    return {pull.head_commit for pull in pulls}


def _write(tx: Transaction, item: Item, news: News) -> None:
    """The comment's id follows from the news, so neither a crash nor a new leader tells it twice."""
    comment_id, board = new_id(source=news.key.encode()), tx.view.board(item.board)
    if any(comment.id == comment_id for comment in tx.view.comments(item.id)):
        return
    if comments.add_note(tx, item, tx.mask(news.text), comment_id):
        tx.say(item.ref, "comment")
    if news.outcome is Outcome.CLOSE:
        edits.change(tx, item, ranks.moved_to(item, board.done))
    elif news.outcome is Outcome.SEND_BACK and item.handed_off_by:
        edits.change(tx, item, ranks.moved_to(item, board.working or board.start))
    elif news.outcome is Outcome.REOPEN:
        _reopen(tx, item)


def _reopen(tx: Transaction, item: Item) -> None:
    board, issue = tx.view.board(item.board), parent_of(tx.view, item)
    if issue and not issue.is_open:
        edits.change(tx, issue, ranks.moved_to(issue, board.working or board.start))
    own = (pull for pull in repositories.pulls_of(tx.state, item.id) if not (pull.reverts or pull.is_release))
    author = next((pull.author for pull in own if pull.state is PullState.MERGED), None)
    back = {"assignee": author} if author in tx.view.members else {}
    edits.change(tx, item, {**ranks.moved_to(item, board.start), **back})


def _wake(session: Session, item: Item, news: News) -> None:
    issue = parent_of(session.view, item)
    others = {Outcome.WAKE_ASSIGNEE: item.assignee, Outcome.WAKE_OWNER: issue.assignee if issue else None}
    handle = others.get(news.outcome, item.handed_off_by or item.assignee)
    member, text = session.view.members.get(handle or ""), f"{item.ref}: {news.text.splitlines()[0]}"
    if member is None or news.outcome in (Outcome.CLOSE, Outcome.NOTE):
        return
    if member.is_agent:
        wakeup = Wakeup(member, item, Why.CHANGED if handle == item.assignee else Why.MENTIONED, text)
        is_a_comment = news.outcome is Outcome.WAKE_AUTHOR
        if is_a_comment and unseen_words.has_seen(session, replace(wakeup, gist=on_the_forge(news).gist)):
            return
        # A collaborator who has written one comment may be writing the next.
        queue.enqueue(session, wakeup, None, at_once=not is_a_comment)
    else:
        alerts.alert(session, [member], text, once=news.key, item_id=item.id)


def _prefix(pull: Pull) -> str:
    return f"{pull.repository} #{pull.number} "
