"""The actions by which a person speaks to a run that is under way."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from mustered.model.errors import Forbidden, Invalid, Refused
from mustered.model.names import new_id
from mustered.model.runs import Run, RunStatus, Trigger, Why
from mustered.model.times import instant
from mustered.registry.action import Doc, action
from mustered.rules.change_descriptions import shorten
from mustered.rules.permissions import Permission, require
from mustered.runs import endings, queue, run_actions, stops
from mustered.runs.run_actions import RunShape, run_shape
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import chat_threads, runs, seen_words
from mustered.store.state.seen_words import PROGRESS, Note
from mustered.tracker.sync import leadership

if TYPE_CHECKING:
    from mustered.store.transaction import Transaction

MOST_CHARS = 20_000
_MOST_NOTES = 100


@action(Permission.PERSON, "POST /runs/{id}/messages 201")
def tell_run(
    session: Session,
    id: Annotated[str, Doc("A run's id, or an item's reference for the run on it.")],
    text: Annotated[str, Doc("In Markdown. It becomes a comment on the run's item, if that has one.")],
    redirect: Annotated[bool, Doc("Stop the run, and start another before all other work. For admins.")] = False,
) -> RunShape:
    """Write to a run, whose model gets that at its next step. The result is the run that will read it."""
    if redirect:
        require(session.actor, Permission.ADMIN, "stop a run")
    return run_shape(
        session, _write(session, id, text, lambda now, run: _redirect(now, run, text) if redirect else run)
    )


def _write(session: Session, typed: str, text: str, then: Callable[[Session, Run], Run]) -> Run:
    """`then` is called once the words are safe, and before the daemon can act on them."""
    if not text.strip():
        raise Invalid("the message is empty")
    if len(text) > MOST_CHARS:
        hint = "attach a long text to the item, and name that"
        raise Invalid(f"a message is at most {MOST_CHARS:,} characters long", hint=hint)
    session.mask.refuse("text", text, by_agent=False)
    leadership.require_lead(session)
    run = _listening(session, run_actions.named(session, typed))

    def comment(tx: "Transaction") -> Run:
        from mustered.tracker.items import comments

        comments.write_comment(tx, tx.view.item(run_shape(tx, run).ref or run.ref), text)
        tx.commit()
        with atomic(tx.state):
            return then(tx, runs.get(tx.state, run.id) or run)

    if run.item_id:
        return stops.commit(session, comment)
    with atomic(db := session.state):
        run, progress = _listening(session, run_actions.named(session, run.id)), seen_words.of_run(db, run.id)
        if len(progress.notes) >= _MOST_NOTES:
            raise Refused(f"a run takes at most {_MOST_NOTES} messages", hint="end it, and start another")
        note = Note(new_id(12), session.actor.handle, instant(session.now), text.strip())
        PROGRESS.put(db, run.id, replace(progress, notes=(*progress.notes, note)))
        return then(session, run)


def _listening(session: Session, run: Run) -> Run:
    if not chat_threads.may_read(session.state, session.me, run):
        raise Forbidden("this run belongs to someone else's chat, where only they can write")
    if run.is_test:
        raise Refused("this run only tests a connection, and takes no messages")
    if not run.takes_messages:
        hint = f"comment on {run.ref} instead" if run.item_id else "mustered run list"
        raise Refused(f"the run {run.id} has ended, so nothing was sent", hint=hint)
    return run


def _redirect(session: Session, run: Run, text: str) -> Run:
    """A run that has not started yet is its own successor."""
    db, person = session.state, session.actor.handle
    if run.status is RunStatus.RUNNING:
        endings.interrupt(session, run, f"{person} stopped it, to give it a new direction.")
    if run.item_id:
        successor = queue.waiting_run(session, run.agent_id, run.item_id)
    else:
        successor = next(iter(runs.find(db, *queue.WAITING, chain=run.chain, errand=run.errand)), None)
    if successor is None:  # The item no longer calls for this agent, and its next holder reads the comment.
        return runs.get(db, run.id) or run
    if run.errand:  # It keeps its chain, by which its thread or its firing finds it.
        reason = Trigger(Why.ERRAND, f"{person} redirected it", by_person=True, goes_first=True)
    else:
        why = Why.MENTIONED if all(reason.why.is_addressed for reason in successor.reasons) else Why.CHANGED
        said = f"{person} stopped your work to redirect you: {shorten(text, 300)}"
        reason, successor = Trigger(why, said, by_person=True, goes_first=True), queue.hurry(session, successor)
    return runs.save(db, replace(successor, reasons=queue.gathered(successor.reasons, (reason,))))
