"""What must hold of a repository after any fault."""

import shutil

import pytest

from mustered.store.git import packs

needs_groups = pytest.mark.skipif(not packs.can_roll_up({}), reason="needs git 2.32 or newer")
needs_strace = pytest.mark.skipif(not shutil.which("strace"), reason="needs strace: apt install strace")


def assert_sound(ws, uncommitted=""):
    """Nothing is left for a person to clean up."""
    workspace = ws.workspace
    assert ws.problems() == []
    locks = [lock for lock in workspace.git_dir.rglob("*.lock") if not lock.parts[-2].startswith("mustered")]
    assert (locks, workspace.intent.exists()) == ([], False)
    assert ws.git("fsck", "--strict", "--no-dangling") == ""
    if workspace.git_dir != ws.path:
        assert ws.git("status", "--porcelain") == uncommitted
