"""Where a run works. Every such folder lies outside the workspace."""

import sqlite3
from pathlib import Path

from mustered.machines import machine_access, own_folders
from mustered.model.code import TASK_BRANCHES, Repository
from mustered.model.items import Item
from mustered.model.runs import ANY_RUN, Run
from mustered.model.runtimes import Runtime
from mustered.store.session import Session
from mustered.store.state import chat_threads, repositories, state
from mustered.store.state.records import CONNECTIONS
from mustered.store.state.repositories import REPOSITORIES

_IN_A_CLONE = """\
Your working folder is a clone that is kept for {ref}, on its own branch, with origin/{development} up to date. \
It has no remote and no credential. Use `commit_changes`, then `push_branch` and `open_pull_request`. \
`update_branch` merges {development} into your branch."""
_IN_A_SHELL = (
    "Without those tools, use `git commit`, `mustered pr push`, `mustered pr open {ref}` and `mustered pr update`."
)
_ON_A_WORKER = "Your next run may be on another machine, and only what you have committed follows you there."
_ELSEWHERE = """\
The repository is {url}. Work on the branch {branch}, made from {development}, and push no other. Once it is pushed, \
call `open_pull_request`."""
_OR_ON_THE_SERVER = """\
With no checkout of your own, work in the clone that the server keeps for {ref}: use the file tools and, where you \
have it, `run_command`, then `commit_changes` and `push_branch`."""
_REVIEWING = "A reviewer reads the change with `get_pull_request`, and calls `merge_pull_request` before approving."
_RELEASING = (
    "No agent writes to {production}. When an issue's tasks are done, its owner calls `open_release`, "
    "and a person merges."
)
_NOT_RELEASING = "What is merged into {development} is live, so there is no release step."


def of_run(session: Session, run: Run) -> Path:
    """Its task's clone, where it has one, or its chat's folder. Otherwise the one that its agent has for this work."""
    if chat_threads.is_private(run):
        return of_errand(session, run.errand)
    repository = repository_of(session, run) if has_clone(session, run) else None
    if repository:
        return clones(session) / f"{repository.id}-{run.item_id}"
    return root(session.state) / own_folders.of(session.state, run).name


def of_errand(session: Session, errand: str) -> Path:
    return root(session.state) / "errands" / errand.replace(" ", "-")


def clones(session: Session) -> Path:
    return root(session.state) / "clones"


def repository_of(session: Session, run: Run) -> Repository | None:
    item = next(iter(session.view.matching(run.item_id)), None) if run.item_id else None
    return REPOSITORIES.get(session.state, item.board) if item else None


def has_clone(session: Session, run: Run) -> bool:
    """A run elsewhere has one too, where it may use the server's machine."""
    has_code = REPOSITORIES.keys(session.state) if run.errand == ANY_RUN else repository_of(session, run)
    return bool(has_code and run.runtime and (run.abilities.is_hosted or machine_access.is_trusted(session, run)))


def has_files(session: Session, run: Run) -> bool:
    """Whether the run's work calls for files and a shell."""
    return bool(run.sandboxed) or has_clone(session, run)


def about_the_code(session: Session, item: Item, run: Run) -> str | None:
    """For the briefing."""
    repository = REPOSITORIES.get(session.state, item.board)
    if repository is None:
        return None
    connection = CONNECTIONS.get(session.state, run.agent_id)
    abilities = (run.runtime or (connection.runtime if connection else Runtime.BUILTIN)).abilities
    parts = [
        _IN_A_CLONE if abilities.is_hosted else _ELSEWHERE,
        *[_OR_ON_THE_SERVER] * (not abilities.is_hosted and machine_access.is_trusted(session, run)),
        *[_IN_A_SHELL] * abilities.has_own_shell,
        *[_ON_A_WORKER] * bool(run.worker),
        _REVIEWING,
        _RELEASING if repository.has_releases else _NOT_RELEASING,
    ]
    text = " ".join(parts).format(ref=item.ref, branch=TASK_BRANCHES + item.ref, **vars(repository))
    pulls = (
        f"\n- {pull.name}, {pull.head} into {pull.base}: {pull.state}"
        for pull in repositories.pulls_of(session.state, item.id)
    )
    return text + "".join(pulls)


def root(db: sqlite3.Connection) -> Path:
    from platformdirs import user_state_path

    return user_state_path("mustered") / state.installation(db)


def name_of(db: sqlite3.Connection, folder: Path) -> str:
    """It is the same on every machine."""
    return str(folder.relative_to(root(db)))


def repository_id_of(db: sqlite3.Connection, folder: Path) -> str | None:
    """If the folder is a task's clone."""
    return folder.name.partition("-")[0] if folder.parent == root(db) / "clones" else None
