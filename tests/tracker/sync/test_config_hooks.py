"""From 2.54 on, git also takes hooks from its config."""

from mustered.store.git import git


def test_a_hook_that_a_config_names_does_not_run(team):
    ran = team.ana.path.parent / "ran"
    for event in ("pre-push", "reference-transaction", "post-index-change"):
        team.ana.git("config", f"hook.On {event}.event", event)
        team.ana.git("config", f"hook.On {event}.command", f"echo {event} >> {ran} #")
    team.ana.new(), team.ana.do("sync")
    assert not ran.exists(), ran.read_text()
    team.ana.git("commit", "--allow-empty", "-m", "By hand")
    assert ran.exists() == (git.version() >= (2, 54))
