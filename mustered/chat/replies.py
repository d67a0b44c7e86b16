"""Turning messages into runs, and ended runs into replies. A thread's messages are answered one at a time."""

import logging
from dataclasses import replace

from mustered.chat import chat_agent, prompts
from mustered.model.errors import MusteredError
from mustered.model.runs import Run, RunStatus, Trigger, Why
from mustered.runs import endings, limits, queue
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON, Session
from mustered.store.state import chat_threads, runs
from mustered.store.state.chat_threads import Turn, TurnStatus
from mustered.store.state.records import CONNECTIONS
from mustered.store.workspace import Workspace

log = logging.getLogger("mustered")

_IDLE_SECONDS = 3600


def chore(workspace: Workspace) -> float:
    Session.run(workspace, DAEMON, advance)
    return _IDLE_SECONDS


def advance(session: Session, thread_id: str | None = None) -> None:
    """Move one thread on, or all that is open."""
    if not chat_threads.open_turns(session.state, thread_id):
        return
    with atomic(session.state):
        busy = set()
        for turn in chat_threads.open_turns(session.state, thread_id):
            if turn.thread_id and not _is_a_members(session, turn):
                turn = cancel(session, turn, f"{turn.author} is no longer a member.")
            elif turn.status is TurnStatus.WORKING:
                turn = _follow(session, turn)
            elif turn.thread_id not in busy:
                turn = _start_or_fail(session, turn)
            if turn.is_open:
                busy.add(turn.thread_id)


def start(session: Session, turn: Turn) -> Turn:
    agent, prompt = chat_agent.require(session), prompts.prompt(session, turn)
    if turn.thread_id:
        errand, reason = (
            chat_threads.errand(turn.thread_id),
            Trigger(Why.ERRAND, f"{turn.author} wrote", by_person=True),
        )
    else:
        errand, reason = f"skill {prompts.named_skill(turn.text)}", Trigger(Why.ERRAND, "its schedule came due")
    run = queue.send_on_errand(session, agent, errand, prompt, reason)
    started = replace(turn, status=TurnStatus.WORKING, agent=agent.handle, chain=run.chain)
    return _follow(session, chat_threads.save(session.state, started))


def cancel(session: Session, turn: Turn, note: str) -> Turn:
    if (run := run_of(session, turn)) and not run.ended:
        endings.end(session, run, RunStatus.CANCELLED, note)
    return _tell(session, replace(turn, status=TurnStatus.FAILED, note=note))


def run_of(session: Session, turn: Turn) -> Run | None:
    """The latest, where one was cut off and taken up again."""
    return next(iter(runs.find(session.state, chain=turn.chain, newest=True, limit=1)), None) if turn.chain else None


def _is_a_members(session: Session, turn: Turn) -> bool:
    return any(m.id == turn.member_id and not m.is_agent for m in session.view.members.values())


def _start_or_fail(session: Session, turn: Turn) -> Turn:
    try:
        return start(session, turn)
    except MusteredError as error:
        return cancel(session, turn, f"This was not started: {error.message}.")


def _follow(session: Session, turn: Turn) -> Turn:
    run = run_of(session, turn)
    assert run
    if not run.ended:
        note = _hold_up(session, run)
        return turn if note == turn.note else _tell(session, replace(turn, note=note))
    if run.status is RunStatus.COMPLETED and run.reply:
        return _tell(session, replace(turn, status=TurnStatus.ANSWERED, reply=run.reply, note=None))
    note = f"{run.agent} gave no answer. {run.note or 'Its run ended without a reply.'}"
    return _tell(session, replace(turn, status=TurnStatus.FAILED, note=note))


def _hold_up(session: Session, run: Run) -> str | None:
    if run.status is RunStatus.RUNNING:
        return None
    if CONNECTIONS.get(session.state, run.agent_id) is None:
        return f"This waits: {run.agent} is not connected."
    hold = limits.holding(session, run)
    return f"This waits: {hold.text.rstrip('.')}." if hold else run.note


def _tell(session: Session, turn: Turn) -> Turn:
    is_result = turn.thread_id is None and not turn.is_open
    if is_result:
        log.info("%s: %s", turn.text, turn.reply or turn.note)
    has_news = is_result or bool(turn.address and (turn.reply or turn.note))
    return chat_threads.save(session.state, replace(turn, has_news=has_news))
