"""Commits of many files."""

import pygit2
import pytest

from mustered.store.git import packs
from mustered.store.git.objects import Objects


def test_a_packed_tree_is_the_one_that_libgit2_builds_and_stays_in_its_pack(ws):
    ws.git("config", "core.ignoreCase", "true")
    objects = Objects(ws.workspace.git_dir)
    files = dict.fromkeys(('a "b"\\c', "line\nD boards", " é/ x ", "BOARDS/x", "x/a", "x/A"), b"data 3\nend")
    loose = ws.git("count-objects")
    tree = packs.tree(objects, ws.head, files)

    assert ws.git("count-objects") == loose
    assert tree == objects.build_tree(ws.head, {path: objects.store(data) for path, data in files.items()})
    for path in ("a/.git/config", "a/../b", "GIT~1/x"):
        with pytest.raises(pygit2.GitError, match="invalid name"):
            packs.tree(objects, ws.head, {path: b""})
