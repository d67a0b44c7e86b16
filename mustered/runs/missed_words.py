"""What becomes of the words that a run has not seen when it ends."""

from mustered.model.runs import Run, RunStatus, Why
from mustered.rules.change_descriptions import shorten
from mustered.rules.wakeups import Wakeup, can_wake
from mustered.runs import queue
from mustered.store.session import Session
from mustered.store.state.seen_words import PROGRESS
from mustered.tracker.team import alerts


def pass_on(session: Session, run: Run, status: RunStatus) -> None:
    """A run that is cut off has a successor, which is told everything."""
    if run.item_id:
        has_news = status in (RunStatus.COMPLETED, RunStatus.OUT_OF_STEPS)
    else:
        has_news = status is not RunStatus.INTERRUPTED and PROGRESS.get(session.state, run.id) is not None
    if not has_news:
        return
    from mustered.tracker import unseen_words  # Commands that only read runs do without git's library.

    if status is RunStatus.COMPLETED:
        unseen_words.confirm(session, run)  # It has acted on its briefing.
    item, agent = queue.item_of(session, run), queue.agent_of(session, run)
    if item and agent and can_wake(session.view, agent, item):
        waiting = queue.waiting_run(session, agent.id, item.id)
        known = {reason.gist for reason in waiting.reasons} if waiting else set()
        for words in unseen_words.unseen(session, run):
            if words.binds and not words.is_on_the_forge and words.gist not in known:
                text = f"{words.author} {words.did}: {shorten(words.text)}"
                queue.enqueue(session, Wakeup(agent, item, Why.CHANGED, text, gist=words.gist), None)
    elif run.errand:
        for words in unseen_words.unseen(session, run):
            author = [member] if (member := session.view.members.get(words.author)) else []
            text = f"{run.agent}'s run ended before it saw your message: {shorten(words.text, 300)}"
            alerts.alert(session, author, text, once=f"unseen {words.mark}", page=f"/runs/{run.id}", personal=True)
