"""The actions of chat."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from mustered.chat import chat_agent, prompts, replies, skills
from mustered.machines import run_folders
from mustered.model.errors import Invalid, NotFound, Refused
from mustered.model.frozen import frozen
from mustered.model.members import Member
from mustered.model.names import new_id
from mustered.model.runs import Run, RunStatus
from mustered.model.steps import Outcome
from mustered.model.times import instant
from mustered.registry.action import Doc, action
from mustered.rules.change_descriptions import shorten
from mustered.rules.permissions import Permission
from mustered.runs.slots import Slots
from mustered.runs.steps import rows
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import approvals, chat_threads
from mustered.store.state.chat_threads import Thread, Turn, TurnStatus
from mustered.tracker import shapes
from mustered.tracker.shapes import PAGE, Cursor, Done, Limit, Page
from mustered.tracker.sync import leadership


@frozen
class TurnShape:
    number: int | None
    author: str
    text: str
    sent: str
    status: TurnStatus
    agent: str | None
    run: str | None
    reply: str | None
    note: str | None
    """Why it failed or is held up."""
    progress: str | None
    """What is happening just now."""


@frozen
class ThreadShape:
    id: str
    title: str
    updated: str
    service: str | None
    """Slack or Telegram, where it is held there."""


@frozen
class ThreadDetail(ThreadShape):
    turns: Sequence[TurnShape]
    total: int


@action(Permission.PERSON, "POST /chat 201")
def send_message(
    session: Session,
    text: Annotated[str, Doc("A leading `/name` goes straight to that skill.")],
    thread: Annotated[str | None, Doc("The thread to continue; a new one, unless given.")] = None,
) -> ThreadDetail:
    """Write to the chat agent. The result holds your message, and `get_thread` has the reply once it comes."""
    with atomic(session.state):
        known = _mine(session, thread) if thread else None
        if known and known.place:
            raise Refused(f"this thread is in {known.service}, and goes on there", hint="or start a new one")
        return _detail(session, write(session, session.actor, text, known), 1)


@action(Permission.PERSON, "GET /chat")
def list_threads(session: Session, limit: Limit = PAGE, cursor: Cursor = None) -> Page[ThreadShape]:
    """List your chat threads, the latest first."""
    found = [_shape(thread) for thread in chat_threads.of_person(session.state, session.actor)]
    return shapes.sliced(session.view, found, limit, cursor)


@action(Permission.PERSON, "GET /chat/{thread}")
def get_thread(
    session: Session, thread: str, limit: Annotated[int, Doc("How many of the latest turns; 0 for all.")] = PAGE
) -> ThreadDetail:
    """Get one of your threads. A turn is a message with its reply."""
    shapes.offset_of(None, limit)
    found = _mine(session, thread)
    replies.advance(session, found.id)  # With no server running, nothing else would.
    return _detail(session, found, limit)


@action(Permission.PERSON, "POST /chat/{thread}/stop")
def stop_replying(session: Session, thread: str) -> ThreadDetail:
    """Cancel whatever in a thread is not answered yet."""
    with atomic(session.state):
        found = _mine(session, thread)
        replies.advance(session, found.id)  # A reply that has just come is kept.
        for turn in chat_threads.open_turns(session.state, found.id):
            replies.cancel(session, turn, f"Stopped by {session.actor.handle}.")
        return _detail(session, found, 1)


@action(Permission.PERSON, "DELETE /chat/{thread}")
def delete_thread(session: Session, thread: str) -> Done:
    """Delete a thread with its transcripts. One in Slack stays for the others who wrote in it."""
    with atomic(session.state):
        found = _mine(session, thread)
        if chat_threads.people(session.state, found.id) == {session.actor.id}:
            stop_replying(session, found.id)
            shutil.rmtree(run_folders.of_errand(session, chat_threads.errand(found.id)), ignore_errors=True)
        chat_threads.leave(session.state, found.id, session.actor)
    return Done("Deleted the thread")


def write(
    session: Session,
    person: Member,
    text: str,
    thread: Thread | None,
    place: str | None = None,
    address: str | None = None,
) -> Thread:
    """Expects a transaction on the state. What could not be answered is refused, and nothing is kept of it."""
    text, now = text.strip(), instant(session.now)
    if not text:
        raise Invalid("the message is empty")
    if len(text) > prompts.MESSAGE_CHARS:
        hint = "put a long text in an item, and name that"
        raise Invalid(f"a message is at most {prompts.MESSAGE_CHARS:,} characters long", hint=hint)
    if not person.id:
        raise Refused(f"{person.handle} has no id yet, to keep threads under", hint="mustered check --fix")
    if name := prompts.named_skill(text):
        skills.require(session.view, name)
    leadership.require_lead(session)
    chat_agent.require(session)
    thread = replace(thread, updated=now) if thread else Thread(new_id(), shorten(text, 60), now, place)
    chat_threads.join(session.state, thread, person)
    chat_threads.save(session.state, Turn(thread.id, person.id, person.handle, text, now, address))
    replies.advance(session, thread.id)
    return thread


def _mine(session: Session, thread_id: str) -> Thread:
    """Someone else's thread looks like none at all."""
    for thread in chat_threads.of_person(session.state, session.actor, thread_id):
        return thread
    raise NotFound(f"you have no thread “{thread_id}”", hint="mustered chat --list")


def _shape(thread: Thread) -> ThreadShape:
    return ThreadShape(thread.id, thread.title, thread.updated, thread.service)


def _detail(session: Session, thread: Thread, limit: int) -> ThreadDetail:
    turns = []
    for turn in chat_threads.latest_turns(session.state, thread.id, limit):
        run = replies.run_of(session, turn)
        own = {name: value for name, value in vars(turn).items() if name in TurnShape.__dataclass_fields__}
        progress = _progress(session, run) if turn.is_open and not turn.note else None
        turns.append(TurnShape(**own, run=run.id if run else None, progress=progress))
    return ThreadDetail(**vars(_shape(thread)), turns=turns, total=chat_threads.count_turns(session.state, thread.id))


def _progress(session: Session, run: Run | None) -> str:
    db = session.state
    if run is None:
        return "Waiting for the answer above"
    if run.status is not RunStatus.RUNNING:
        others = dict.fromkeys(other.ref or "another run" for other in Slots(session).filling(run.agent_id))
        return f"Waiting for {run.agent}" + (f", who is busy with {', '.join(others)}" if others else "")
    for call in approvals.pending(db):
        if call.run_id == run.id:
            return f"Waiting for a person to allow {call.tool}"
    step = rows.last_steps(session, [run]).get(run.id)
    return step.title if step and step.outcome is Outcome.RUNNING else "Thinking"
