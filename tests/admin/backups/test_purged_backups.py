"""A backup from before a purge does not bring the secret back."""

import pytest

from mustered.store.state import state
from tests.support.backups import backup, restore
from tests.support.clone import Clone


@pytest.mark.parametrize("into", ["a new folder", "a fresh clone", "a new folder, from the first release"])
def test_a_restore_follows_the_purged_remote(team, tmp_path, into):
    ana = team.ana
    ana.new("Harmless"), ana.new("Deploy", description="Use hunter2"), ana.wait(minutes=10), ana.do("sync")
    if "first release" in into:
        with state.opened(ana.workspace) as db:
            db.execute("DELETE FROM meta WHERE key = 'sync shared'")
    ana.say("WEB-1", "Unpushed")
    file = backup(ana)
    ana.git("reset", "-q", "--hard", "HEAD~2"), ana.git("push", "-q", "--force")
    server = team.remote.clone(tmp_path / "server") if into == "a fresh clone" else Clone(tmp_path / "server")
    assert "Followed origin/main" in restore(server, file, "--take-over")
    server.do("sync")
    assert "hunter2" not in team.remote.git("log", "--branches", "--patch")
    assert [comment["body"] for comment in server.get("WEB-1")["comments"]] == ["Unpushed"]
