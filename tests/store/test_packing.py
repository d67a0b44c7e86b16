from mustered.store import git, packing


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
