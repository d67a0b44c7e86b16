import os
import time

import pytest

from mustered.store.git import git, packing


def test_actions_alone_get_loose_objects_packed_unless_git_is_set_not_to(ws, monkeypatch):
    def packs():
        return list(ws.path.glob(".git/objects/pack/*.pack"))

    monkeypatch.setattr(packing, "_LOOSE", 0)
    monkeypatch.setattr(packing, "_ASKING", "")
    for text in (b"263\n", b"410\n"):  # Their ids start with 17.
        git.run(ws.path, "hash-object", "-w", "--stdin", stdin=text)
    ws.git("config", "gc.autoDetach", "false")
    ws.new()
    assert packs() == []
    ws.git("config", "gc.auto", "1")
    ws.new()
    assert len(packs()) == 1
    assert ws.refs() == ["WEB-1", "WEB-2"]


@pytest.mark.parametrize(("expiry", "kept"), [("now", ["new"]), ("never", ["new", "old"]), (None, ["new", "old"])])
def test_packing_spares_the_objects_of_a_write_that_is_under_way(ws, monkeypatch, expiry, kept):
    monkeypatch.setattr(packing, "_LOOSE", 0)
    monkeypatch.setattr(packing, "_ASKING", "")
    texts = {"new": b"263\n", "old": b"410\n"}
    loose = {age: git.run(ws.path, "hash-object", "-w", "--stdin", stdin=text) for age, text in texts.items()}
    os.utime(ws.path / ".git/objects/17" / loose["old"][2:], (time.time() - 3 * 24 * 3600,) * 2)
    for name, value in (("autoDetach", "false"), ("auto", "1"), *[("pruneExpire", expiry)] * bool(expiry)):
        ws.git("config", f"gc.{name}", value)
    ws.new()
    assert [age for age, blob in loose.items() if not git.attempt(ws.path, "cat-file", "-e", blob).returncode] == kept
