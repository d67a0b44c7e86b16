"""Having git tidy its objects. Its own commands see to that, but a board may never see one of them."""

import threading
import time
from collections.abc import Mapping
from contextlib import suppress

from mustered.model.errors import MusteredError
from mustered.store.disk.locks import locked
from mustered.store.git import git
from mustered.store.workspace import Workspace

PIN = "refs/mustered/packing"
"""Holds a new pack until a branch does. `git repack -ad` would delete it, where it spares loose objects."""
_PIN_SECONDS = 60
_LOOSE = 6700 // 256
"""Git's default `gc.auto`, in the one folder of 256 that it takes as its sample."""
_ASKING = "0"
"""Git may decline, so only the commits whose id starts with this ask: one in 16."""
_MOST_PACKS = 25
"""From 50 on, `git gc --auto` would pack the whole repository again."""
_COLLECT = (*git.NO_HOOKS, "gc", "--auto", "--quiet")
_ROLL_UP = ("repack", "--geometric=2", "-d", "--local", "--no-write-bitmap-index", "--threads=1", "--quiet")


def when_due(workspace: Workspace) -> None:
    """Git decides, by the user's settings, and packs in the background."""
    with suppress(OSError, MusteredError):
        if workspace.head().startswith(_ASKING) and len(list((workspace.git_dir / "objects/17").iterdir())) > _LOOSE:
            git.attempt(workspace.git_dir, *_COLLECT, *_grace(workspace))


def _grace(workspace: Workspace) -> list[str]:
    """Until its branch moves, a write's objects are unreachable, and `gc.pruneExpire=now` would delete them."""
    expiry = git.attempt(workspace.git_dir, "config", "--type=expiry-date", "gc.pruneExpire").stdout
    return ["--prune=1.day.ago"] * (int(expiry or 0) > time.time() - 24 * 3600)


def unpin(workspace: Workspace) -> None:
    """Under the write lock. Not at once, since a repack may have read the branch before it moved."""
    pin = workspace.git_dir / PIN
    with suppress(OSError):
        if pin.stat().st_mtime < time.time() - _PIN_SECONDS:
            pin.unlink()


def can_roll_up(config: Mapping[str, str]) -> bool:
    is_special = any(key.endswith((".promisor", ".partialclone", ".preciousobjects")) for key in config)
    return git.version() >= (2, 32) and not is_special


def roll_up_when_due(workspace: Workspace) -> None:
    """Each group of writes leaves a small pack, and each slows every look-up. They are merged in the background."""
    kinds = [file.suffix for file in (workspace.git_dir / "objects/pack").glob("*")]
    if kinds.count(".pack") - kinds.count(".keep") > _MOST_PACKS:
        threading.Thread(target=_roll_up, args=[workspace], name="packing", daemon=True).start()


def _roll_up(workspace: Workspace) -> None:
    with suppress(OSError, MusteredError), locked(workspace.private / "packing.lock", wait=False) as is_ours:
        if is_ours:
            git.attempt(workspace.git_dir, *_ROLL_UP)
