"""Commits of many files, and tidying loose objects."""

import os
import time

import pygit2
import pytest

from mustered.store.git import git, packs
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


def test_actions_alone_get_loose_objects_packed_unless_git_is_set_not_to(ws, monkeypatch):
    def packed():
        return list(ws.path.glob(".git/objects/pack/*.pack"))

    monkeypatch.setattr(packs, "_LOOSE", 0)
    monkeypatch.setattr(packs, "_ASKING", "")
    for text in (b"263\n", b"410\n"):  # Their ids start with 17.
        git.run(ws.path, "hash-object", "-w", "--stdin", stdin=text)
    ws.git("config", "gc.autoDetach", "false")
    ws.new()
    assert packed() == []
    ws.git("config", "gc.auto", "1")
    ws.new()
    assert len(packed()) == 1
    assert ws.refs() == ["WEB-1", "WEB-2"]


@pytest.mark.parametrize(("expiry", "kept"), [("now", ["new"]), ("never", ["new", "old"]), (None, ["new", "old"])])
def test_packing_spares_the_objects_of_a_write_that_is_under_way(ws, monkeypatch, expiry, kept):
    monkeypatch.setattr(packs, "_LOOSE", 0)
    monkeypatch.setattr(packs, "_ASKING", "")
    texts = {"new": b"263\n", "old": b"410\n"}
    loose = {age: git.run(ws.path, "hash-object", "-w", "--stdin", stdin=text) for age, text in texts.items()}
    os.utime(ws.path / ".git/objects/17" / loose["old"][2:], (time.time() - 3 * 24 * 3600,) * 2)
    for name, value in (("autoDetach", "false"), ("auto", "1"), *[("pruneExpire", expiry)] * bool(expiry)):
        ws.git("config", f"gc.{name}", value)
    ws.new()
    assert [age for age, blob in loose.items() if not git.attempt(ws.path, "cat-file", "-e", blob).returncode] == kept
