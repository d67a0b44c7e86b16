"""Where a run works. Every such folder lies outside the workspace."""

from pathlib import Path

from platformdirs import user_state_path

from mustered.model.items import Item
from mustered.model.runs import Run
from mustered.store import state
from mustered.store.session import Session


def of_run(session: Session, run: Run) -> Path:
    """Its task's clone, where the board has a repository. Otherwise its agent's own folder."""
    return user_state_path("mustered") / state.installation(session.state) / f"{run.agent}-{run.agent_id[:6]}"


def has_files(session: Session, run: Run) -> bool:
    """Whether the run's work calls for files and a shell."""
    return run.sandboxed


def about_the_code(session: Session, item: Item) -> str | None:
    return None
