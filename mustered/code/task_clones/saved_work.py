"""The server's copy of a task's branch, pushed or not, and finding a newer one on a worker after a restore."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from mustered.code.task_clones import clone_folders, commit_transfer
from mustered.code.task_clones.clone_folders import Spot
from mustered.machines.machine import Here, Machine, operation
from mustered.model.errors import MusteredError
from mustered.model.frozen import frozen
from mustered.store.disk.locks import read_text, replace_durably
from mustered.store.json_rows import typed
from mustered.store.session import Session

LABELS = "saved"
"""The mirror's folder with a `Label` for each item. It outlasts the state, which a restore puts back."""
CHANGED = "mustered.saved"
"""In a worker's clone: the setting that holds `Label.changed`, as of its last save."""


@frozen
class Label:
    changed: str
    """When the copy last got another commit."""
    machine: str
    """Where the task was last worked on."""
    branch: str


@frozen
class OnWorker:
    branch: str
    commit: str
    """What the server last had of it, if anything."""
    changed: str


def ref(item_id: str) -> str:
    return f"refs/staged/{item_id}"


def label_of(mirror_folder: Path, item_id: str) -> Label | None:
    return typed(Label, json.loads(text)) if (text := read_text(mirror_folder / LABELS / item_id)) else None


def set_label(mirror_folder: Path, item_id: str, label: Label | None) -> None:
    file = mirror_folder / LABELS / item_id
    if label is None:
        file.unlink(missing_ok=True)
    elif label != label_of(mirror_folder, item_id):
        file.parent.mkdir(exist_ok=True)
        replace_durably(file, json.dumps(asdict(label)).encode(), file.with_name(f".{item_id}"))


def on_workers(session: Session, spot: Spot) -> dict[str, OnWorker]:
    """Of the connected workers that have that clone, by name."""
    found = {}
    for name in list(session.workspace.workers):
        with suppress(MusteredError):
            if there := Machine(session, name).do(_look, spot):
                found[name] = there
    return found


@operation
def _look(here: Here, spot: Spot) -> OnWorker | None:
    def ask(*args: str) -> str:
        return clone_folders.git_in(here, spot, *args).stdout.decode(errors="replace").strip()

    if not clone_folders.exists(here, spot.folder):
        return None
    commit = ask("for-each-ref", "--format=%(objectname)", commit_transfer.SAVED)
    return OnWorker(
        ask("branch", "--show-current"), commit * commit_transfer.is_id(commit), ask("config", "--local", CHANGED)
    )
