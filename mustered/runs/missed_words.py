"""What a run has seen wakes no other, and what it has not seen is passed on when it ends."""

from mustered.model.changes import Change
from mustered.model.members import Member
from mustered.model.runs import Run, RunStatus, Why
from mustered.rules.change_descriptions import shorten
from mustered.rules.wakeups import Wakeup, can_wake
from mustered.runs import queue
from mustered.store.session import Session
from mustered.store.state import seen_words
from mustered.tracker.team import alerts

_CUT_OFF = (RunStatus.INTERRUPTED, RunStatus.FAILED, RunStatus.EXPIRED, RunStatus.RELEASED)


def was_seen(session: Session, agent: Member, change: Change) -> bool:
    """A run can see a comment before the daemon reads it."""
    from mustered.tracker import new_words, unseen_words

    if not (gist := new_words.gist_of(change)):
        return False
    run = unseen_words.latest_run(session, agent, change.item_id or "")
    seen = seen_words.of_run(session.state, run.id).seen if run and run.status not in _CUT_OFF else ()
    if not (run and gist in map(new_words.gist_in, seen)):
        return False
    return all(words.gist != gist for words in unseen_words.unseen(session, run))  # It may have been said twice.


def pass_on(session: Session, run: Run, status: RunStatus) -> None:
    """As the run ends. One that is cut off has a successor, which is told everything."""
    if not run.started or (
        run.briefed_from == session.view.head and not seen_words.PROGRESS.get(session.state, run.id)
    ):
        return
    from mustered.tracker import unseen_words  # Reading history is slow to import.

    if status is RunStatus.COMPLETED:
        unseen_words.confirm(session, run)  # It has acted on its briefing.
    item, agent = queue.item_of(session, run), queue.agent_of(session, run)
    if (
        item
        and agent
        and status in (RunStatus.COMPLETED, RunStatus.OUT_OF_STEPS)
        and can_wake(session.view, agent, item)
    ):
        waiting = queue.waiting_run(session, agent.id, item.id)
        known = {reason.gist for reason in waiting.reasons} if waiting else set()
        for words in unseen_words.unseen(session, run):
            if words.binds and words.gist not in known:
                text = f"{words.author} {words.did}: {shorten(words.text)}"
                queue.enqueue(session, Wakeup(agent, item, Why.CHANGED, text, gist=words.gist), None)
    elif run.errand and status is not RunStatus.INTERRUPTED:
        for words in unseen_words.unseen(session, run):
            author = [member] if (member := session.view.members.get(words.author)) else []
            text = f"{run.agent}'s run ended before it saw your message: {shorten(words.text, 300)}"
            alerts.alert(session, author, text, once=f"unseen {words.mark}", page=f"/runs/{run.id}", personal=True)
