"""The actions by which a person speaks to a run that is under way."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from mustered.model.errors import Forbidden, Invalid, Refused
from mustered.model.names import new_id
from mustered.model.runs import Run, RunStatus, Trigger, Why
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

_MOST_CHARS = 20_000
_MOST_NOTES = 100
_MOST_NOTE_CHARS = 4000
"""It has to fit in one delivery, since there is no item to read the rest on."""


@action(Permission.PERSON, "POST /runs/{id}/messages 201")
def tell_run(
    session: Session,
    id: Annotated[str, Doc("A run's id, or an item's reference for the run on it.")],
    text: Annotated[str, Doc("In Markdown. It becomes a comment on the run's item, if that has one.")],
    redirect: Annotated[bool, Doc("Stop the run, and start another before all other work. For admins.")] = False,
) -> RunShape:
    """Write to a run, whose model gets that at its next step. The result is that run, or its successor."""
    if redirect:
        require(session.actor, Permission.ADMIN, "stop a run")
    if not text.strip():
        raise Invalid("the message is empty")
    if len(text) > _MOST_CHARS:
        hint = "attach a long text to an item, and name that"
        raise Invalid(f"a message is at most {_MOST_CHARS:,} characters long", hint=hint)
    session.mask.refuse("text", text, by_agent=False)
    leadership.require_lead(session)
    run = run_actions.named(session, id)
    if not chat_threads.may_read(session.state, session.me, run):
        raise Forbidden("this run belongs to someone else's chat, where only they can write")
    if run.item_id:
        if redirect:
            _require_open(run)
        return stops.commit(session, lambda tx: run_shape(tx, _comment(tx, run, text, redirect)))
    with atomic(session.state):
        run = _require_open(run_actions.named(session, run.id))
        _keep_note(session, run, text)
        return run_shape(session, _redirect(session, run, text) if redirect else run)


def _require_open(run: Run) -> Run:
    if run.is_test:
        raise Refused("this run only tests a connection, and takes no messages")
    if not run.takes_messages:
        hint = f"comment on {run.ref} instead" if run.item_id else "mustered run list"
        raise Refused(f"the run {run.id} has ended, so nothing was sent", hint=hint)
    return run


def _comment(tx: "Transaction", run: Run, text: str, redirect: bool) -> Run:
    """The run is stopped once the words are safe, and before the daemon can queue another for them."""
    from mustered.tracker.items import comments

    comments.write_comment(tx, queue.item_of(tx, run) or tx.view.item(run.ref), text, keep_open=True)
    tx.commit()
    with atomic(tx.state):
        run = runs.get(tx.state, run.id) or run
        return _redirect(tx, run, text) if redirect else run


def _keep_note(session: Session, run: Run, text: str) -> None:
    if len(text) > _MOST_NOTE_CHARS:
        hint = "send it in parts"
        raise Invalid(f"a message to a run without an item is at most {_MOST_NOTE_CHARS:,} characters long", hint=hint)
    progress = seen_words.of_run(session.state, run.id)
    if len(progress.notes) >= _MOST_NOTES:
        raise Refused(f"a run takes at most {_MOST_NOTES} messages", hint="end it, and start another")
    note = Note(new_id(12), session.actor.handle, text.strip())
    PROGRESS.put(session.state, run.id, replace(progress, notes=(*progress.notes, note)))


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
