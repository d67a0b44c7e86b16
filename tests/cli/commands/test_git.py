def test_the_remote_is_set_and_removed(ws, either_door, tmp_path):
    url = str(tmp_path / "remote.git")
    assert "Nothing is pushed there until you agree" in either_door(ws).cli("remote", "set", url).stdout
    assert ws.git("remote", "get-url", "origin") == url
    assert (ws.cli("remote", "remove").stderr, ws.git("remote")) == ("Removed the remote origin\n", "")
