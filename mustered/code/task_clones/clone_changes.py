"""What a run has changed so far. Its clone knows that better than its transcript, since commands write files too."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from enum import StrEnum

from mustered.code.diffs import changes
from mustered.code.mirrors.mirror import Mirror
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
from mustered.store.state.records import Table

# It works on a copy of the index, so it takes no lock that the agent's own git may want.
_SCRIPT = """
base=$(git merge-base HEAD "refs/remotes/origin/$1") && copy=$(mktemp -d) || exit 1
trap 'rm -rf "$copy"' EXIT
cp -p .git/index "$copy/index" && export GIT_INDEX_FILE="$copy/index" || exit 1
git add --intent-to-add --ignore-errors . 2>/dev/null
git diff --numstat -z --no-renames --no-ext-diff --no-textconv --ignore-submodules=dirty "$base" --
"""
_COUNTS = re.compile(r"(?:(\d+)\t(\d+)|-\t-)\t([^\0]+)\0")


class Source(StrEnum):
    CLONE = "clone"
    """All that the task has changed, committed or not."""
    PUSH = "push"
    """All that the task had changed when this run last pushed it."""
    STEPS = "steps"
    """The sums of the run's edits."""


@frozen
class Changes:
    files: Sequence[ChangedFile]
    source: Source


@frozen
class _Pushed:
    development: str
    tip: str


_PUSHED = Table("run pushed", _Pushed)
"""By run."""


@action(Permission.PERSON, "GET /runs/{id}/changes")
def get_run_changes(session: Session, id: RunId) -> Changes:
    """List the files changed so far: from the run's clone while it runs, then from its last push or else its steps."""
    run = readable(session, id)
    for source, look in ((Source.CLONE, _in_its_clone), (Source.PUSH, _in_its_push)):
        with suppress(MusteredError, OSError):  # The clone may be on its way, or its worker or repository gone.
            if (found := look(session, run)) is not None:
                return Changes([replace(file, path=session.mask(file.path)) for file in found], source)
    return Changes(calls.changed_files(session.state, run.id), Source.STEPS)


def note_push(mirror: Mirror, tip: str) -> None:
    if (run := mirror.session.current_run) and (development := mirror.tip(mirror.repository.development)):
        _PUSHED.put(mirror.session.state, run.id, _Pushed(development, tip))


def _in_its_push(session: Session, run: Run) -> list[ChangedFile] | None:
    pushed, repository = _PUSHED.get(session.state, run.id), run_folders.repository_of(session, run)
    if not (pushed and repository and (mirror := Mirror(session, repository)).folder.exists()):
        return None
    is_known = mirror.objects.has(pushed.development) and mirror.objects.has(pushed.tip)
    if not (base := is_known and mirror.objects.merge_base(pushed.development, pushed.tip)):
        return None
    return [
        ChangedFile(file.path, file.added, file.removed) for file in changes.between(mirror, base, pushed.tip).files
    ]


def _in_its_clone(session: Session, run: Run) -> list[ChangedFile] | None:
    repository = run_folders.repository_of(session, run)
    if not (repository and run.status is RunStatus.RUNNING and run_folders.has_clone(session, run)):
        return None
    folder, machine = run_folders.of_run(session, run), Machine.of(session, run)
    kept = KEPT.get(session.state, folder.name)
    if not (kept and kept.machines[-1] == machine.name):
        return None
    said = Clone(session, folder, kept, machine).run(*clone_folders.steps(_SCRIPT, repository.development))
    return [ChangedFile(path, int(added or 0), int(removed or 0)) for added, removed, path in _COUNTS.findall(said)]
