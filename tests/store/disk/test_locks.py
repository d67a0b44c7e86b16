import fcntl
import os
import sys

from mustered.store.disk.locks import sync


def test_on_macos_every_file_is_synced_and_then_the_drives_cache_is_emptied_once(tmp_path, monkeypatch):
    calls = []
    with monkeypatch.context() as mac:
        mac.setattr(sys, "platform", "darwin")
        mac.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        mac.setattr(fcntl, "fcntl", lambda _, command: calls.append(command))
        mac.setattr(os, "fsync", lambda _: calls.append("fsync"))
        sync(*[tmp_path] * 300)
    assert calls == ["fsync"] * 300 + [51]
