"""Who may have the server's machine work for them, with a shell or a browser."""

from collections.abc import Callable

from mustered.model.errors import Forbidden, Refused
from mustered.model.runs import NO_RUN_HINT, Run
from mustered.store.session import Session
from mustered.store.state.records import CONNECTIONS


def is_trusted(session: Session, run: Run) -> bool:
    """Any admin can make an agent's key and pull its work. Lending it this machine takes an operator."""
    connection = CONNECTIONS.get(session.state, run.agent_id)
    if connection is None or run.is_test:
        return False
    if connection.abilities.pulls_work:
        return connection.by_operator
    return session.caller.is_local or session.caller.run_id == run.id


def run_with(session: Session, tool: str, offered: Callable[[Session, Run], bool]) -> Run:
    """The caller's run, if it has the tool."""
    run = session.current_run
    if run is None:
        raise Refused(f"{tool} can be used only during a run", hint=NO_RUN_HINT)
    if not is_trusted(session, run):
        hint = f"an operator can run: mustered agent connect {run.agent} mcp"
        raise Forbidden(f"{tool} is only for the runs of an agent that an operator has connected", hint=hint)
    if not offered(session, run):
        raise Refused(f"this run does not have {tool}", hint="`mustered doctor` says what the server lacks")
    return run
