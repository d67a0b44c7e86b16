"""What people do with git every day loses nothing, and is not taken for a force-push."""

import pytest

from mustered.model.errors import Refused, Rewritten


def titles(clone):
    return {item["title"] for item in clone.do("list_items")["items"]}


@pytest.fixture
def shallow(team, tmp_path):
    team.ana.new("Early"), team.sync()
    clone = team.remote.clone(tmp_path / "shallow", "--depth=1", user="bo")
    clone.do("sync", yes=True)
    clone.new("Mine")
    return clone


def test_an_amend_and_a_rebase_of_unpushed_work_stop_no_sync(team):
    team.bo.new("Bo's"), team.bo.git("commit", "-q", "--amend", "-m", "Reworded")
    team.ana.new("Ana's"), team.ana.do("sync")
    team.bo.git("pull", "-q", "--rebase")
    team.sync()
    assert titles(team.ana) == {"Ana's", "Bo's"}


def test_a_gap_in_a_shallow_history_is_no_force_push(team, shallow):
    team.ana.new("Unseen"), team.ana.new("Latest"), team.ana.do("sync")
    shallow.git("fetch", "-q", "--depth=1")
    for choice in ({}, {"follow": True}):
        with pytest.raises(Refused, match="share no history"):
            shallow.do("sync", **choice)
    shallow.git("fetch", "-q", "--unshallow")
    shallow.do("sync")
    assert titles(shallow) == {"Early", "Unseen", "Latest", "Mine"}


@pytest.mark.parametrize("has_a_gap", [False, True])
def test_a_shallow_clone_still_notices_a_force_push(team, shallow, has_a_gap):
    team.ana.git("commit", "-q", "--amend", "-m", "Purged"), team.ana.git("push", "-q", "--force")
    if has_a_gap:
        shallow.git("fetch", "-q", "--depth=1")
        shallow.cli("sync", code=1)
        shallow.git("fetch", "-q", "--unshallow")
    with pytest.raises(Rewritten):
        shallow.do("sync")


@pytest.mark.parametrize("refspec", [None, "+refs/heads/*:refs/heads/*", "+refs/heads/main:refs/heads/main"])
def test_a_plain_fetch_in_a_mirror_overwrites_no_unpushed_commit(team, tmp_path, refspec):
    mirror = team.remote.clone(tmp_path / "mirror.git", "--bare" if refspec else "--mirror")
    if refspec:
        mirror.git("config", "remote.origin.fetch", refspec)
    mirror.git("config", "--add", "remote.origin.fetch", "^refs/heads/old/*")
    mirror.new("First"), mirror.new("Second")
    mirror.git("fetch", check=False)
    assert titles(mirror) == {"First", "Second"}
    assert len(mirror.git("config", "--get-all", "remote.origin.fetch").split()) == 3

    mirror.do("sync", yes=True), team.bo.do("sync"), team.bo.new("Bo's"), team.bo.do("sync")
    mirror.git("fetch", "-q")
    assert titles(mirror) == {"First", "Second", "Bo's"}
