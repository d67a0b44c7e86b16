"""A repository that a group shares."""

import stat

import pytest


@pytest.mark.parametrize(("setting", "folders"), [("group", 0o770), ("false", 0o700)])
def test_what_a_write_makes_is_open_to_the_group_and_the_state_is_not(ws, setting, folders):
    ws.git("config", "core.sharedRepository", setting)
    before = set(ws.path.rglob("*"))
    with ws.spawn("new", "An item", umask=0o077) as command:
        assert command.wait() == 0
    made = [path for path in set(ws.path.rglob("*")) - before if path.is_dir()]
    assert any(path.parent.name == "objects" for path in made)
    assert {stat.S_IMODE(path.stat().st_mode) & 0o777 for path in made} == {folders}
    assert stat.S_IMODE((ws.path / ".git/mustered/state.db").stat().st_mode) == 0o600
