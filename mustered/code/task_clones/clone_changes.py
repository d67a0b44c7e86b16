"""What a run has changed so far. Its clone knows that better than its transcript, since commands write files too."""

import re
from collections.abc import Sequence
from contextlib import suppress

from mustered.code.task_clones import clone_folders
from mustered.code.task_clones.clones import KEPT, Clone
from mustered.machines import run_folders
from mustered.machines.machine import Machine
from mustered.model.errors import MusteredError
from mustered.model.frozen import frozen
from mustered.model.runs import Run, RunStatus
from mustered.model.steps import ChangedFile
from mustered.registry.action import action
from mustered.rules.permissions import Permission
from mustered.runs.run_actions import RunId, readable
from mustered.store.session import Session
from mustered.store.state import calls

# It works on a copy of the index, so it takes no lock that the agent's own git may want.
_SCRIPT = """
base=$(git merge-base HEAD "refs/remotes/origin/$1") && copy=$(mktemp -d) || exit 1
trap 'rm -rf "$copy"' EXIT
cp -p .git/index "$copy/index" && export GIT_INDEX_FILE="$copy/index" || exit 1
git add --intent-to-add --ignore-errors . 2>/dev/null
git diff --numstat -z --no-renames --no-ext-diff --no-textconv --ignore-submodules=dirty "$base" --
"""
_COUNTS = re.compile(r"(?:(\d+)\t(\d+)|-\t-)\t([^\0]+)\0")


@frozen
class Changes:
    files: Sequence[ChangedFile]
    is_from_clone: bool
    """Then they are all that the task has changed, committed or not. Otherwise they are the sums of the run's edits."""


@action(Permission.PERSON, "GET /runs/{id}/changes")
def get_run_changes(session: Session, id: RunId) -> Changes:
    """List the files that a run has changed so far: from its clone while it runs, and otherwise from its steps."""
    run = readable(session, id)
    if (found := _in_its_clone(session, run)) is not None:
        return Changes(found, is_from_clone=True)
    return Changes(calls.changed_files(session.state, run.id), is_from_clone=False)


def _in_its_clone(session: Session, run: Run) -> list[ChangedFile] | None:
    repository = run_folders.repository_of(session, run)
    if not (repository and run.status is RunStatus.RUNNING and run_folders.has_clone(session, run)):
        return None
    folder, machine = run_folders.of_run(session, run), Machine.of(session, run)
    kept = KEPT.get(session.state, folder.name)
    if not (kept and kept.machines[-1] == machine.name):
        return None
    with suppress(MusteredError, OSError):  # The clone may be on its way, or its worker gone.
        said = Clone(session, folder, kept, machine).run(*clone_folders.steps(_SCRIPT, repository.development))
        return [ChangedFile(session.mask(path), int(a or 0), int(r or 0)) for a, r, path in _COUNTS.findall(said)]
    return None
