"""Someone takes a secret out of the board's history, and no sync brings it back."""

import pytest

from mustered.model.errors import Forbidden, Refused, Rewritten
from mustered.store.git import pushes, remotes
from mustered.store.state import state
from tests.support.clone import eventually
from tests.support.hosted import Hosted

KEY = "sk-live-4f9a8b7c6d5e4f3a2b1c"


@pytest.fixture
def leaked(team):
    """Both clones have WEB-1, and WEB-2 with the key."""
    team.ana.new("Harmless")
    team.ana.new("Deploy", description=f"Use hunter2 and {KEY}\n\nThen\n\nwait.")
    team.sync()
    return team


def drop(ana):
    ana.git("reset", "-q", "--hard", "HEAD~")


def amend(ana):
    ana.replace(ana.get("WEB-2")["path"], f"hunter2 and {KEY}", "the vault")
    ana.git("commit", "-qa", "--amend", "--no-edit")


def start_afresh(ana):
    amend(ana)
    ana.git("reset", "-q", ana.git("commit-tree", "-m", "The board", "HEAD^{tree}"))


def purge(team, rewrite=amend):
    rewrite(team.ana)
    team.ana.git("push", "-q", "--force")


def assert_purged(team):
    team.ana.tick(), team.sync()
    history = team.remote.git("log", "--all", "--patch", "--text", "--no-renames")
    assert KEY not in history and "hunter2" not in history


@pytest.mark.parametrize("rewrite", [drop, amend, start_afresh])
def test_a_rewritten_remote_stops_sync_until_it_is_followed(leaked, rewrite):
    bo = leaked.bo
    bo.say("WEB-1", "Unpushed"), bo.new("Mine")
    purge(leaked, rewrite)
    leaked.ana.new("Hers"), leaked.ana.do("sync")
    clean = leaked.remote.head
    for _ in range(2):
        assert "sync --follow" in bo.cli("sync", "--yes", code=1).stderr
    assert (leaked.remote.head, bo.do("get_sync")["rewritten"]) == (clean, True)

    assert "kept 2 commits" in bo.cli("sync", "--follow").stdout
    assert_purged(leaked)
    assert [comment["body"] for comment in leaked.ana.get("WEB-1")["comments"]] == ["Unpushed"]
    assert {item["title"] for item in bo.do("list_items")["items"]} >= {"Harmless", "Mine", "Hers"}
    assert (bo.problems(), bo.do("get_sync")["rewritten"]) == ([], False)
    assert any(line.startswith("bo: WEB-1 comment") for line in leaked.ana.story())


def test_restoring_pushes_the_dropped_commits_back(leaked):
    purge(leaked, drop)
    leaked.ana.do("sync")
    leaked.bo.cli("sync", "--restore")
    leaked.sync()
    assert leaked.ana.refs() == ["WEB-1", "WEB-2"]


WORK_ON_THE_SECRET = {
    "an edit of its line": lambda bo: bo.update("WEB-2", description=f"Do use hunter2 and {KEY}"),
    "an edit beside it": lambda bo: bo.update("WEB-2", priority="high"),
    "its deletion": lambda bo: bo.do("delete_item", ref="WEB-2"),
    "a quote": lambda bo: bo.say("WEB-1", f"You leaked {KEY}!"),
    "a title": lambda bo: bo.new(f"Rotate {KEY}"),
}


@pytest.mark.parametrize("rewrite", [drop, amend])
@pytest.mark.parametrize("work", WORK_ON_THE_SECRET)
def test_unpushed_work_does_not_carry_the_secret_back_and_is_not_lost(leaked, rewrite, work):
    bo = leaked.bo
    WORK_ON_THE_SECRET[work](bo)
    mine = bo.head
    purge(leaked, rewrite)
    said = bo.cli("sync", "--follow").stdout
    assert_purged(leaked)
    if (rewrite, work) == (amend, "an edit beside it"):
        assert leaked.ana.get("WEB-2")["priority"] == "high"
    elif (rewrite, work) == (amend, "its deletion"):
        assert leaked.ana.refs() == ["WEB-1"]
    else:
        assert bo.git("rev-parse", said.rpartition("under ")[2].split()[0]) == mine


def test_unpushed_work_that_returns_to_an_earlier_version_is_kept(leaked):
    ana, bo = leaked.ana, leaked.bo
    for priority in ("low", "high"):
        ana.update("WEB-1", priority=priority)
    leaked.sync()
    bo.update("WEB-1", priority="low")
    ana.git("rebase", "-q", "--onto", "HEAD~3", "HEAD~2"), ana.git("push", "-q", "--force")
    assert "Left out" not in bo.cli("sync", "--follow").stdout
    assert_purged(leaked)
    assert ana.get("WEB-1")["priority"] == "low"


def test_a_persons_own_fetch_does_not_hide_the_rewrite_from_a_clone_that_never_synced(leaked, tmp_path):
    cy = leaked.remote.clone(tmp_path / "cy", user="bo")
    purge(leaked)
    cy.git("fetch", "-q")
    with pytest.raises(Rewritten):
        cy.do("sync", yes=True)


def test_a_clone_that_synced_under_the_first_release_stops_too(leaked):
    with state.opened(leaked.bo.workspace) as db:
        db.execute("DELETE FROM meta WHERE key = 'sync shared'")
    purge(leaked)
    with pytest.raises(Rewritten):
        leaked.bo.do("claim", sync=True, ref="WEB-1")


def test_the_clone_that_is_being_purged_does_not_fetch_the_secret_back(leaked):
    drop(leaked.ana)
    assert "git push --force-with-lease origin main:main" in leaked.ana.cli("sync", code=1).stderr
    assert leaked.ana.refs() == ["WEB-1"]
    leaked.ana.do("sync", restore=True)
    assert leaked.ana.refs() == ["WEB-1", "WEB-2"]


def test_no_proposal_brings_the_secret_back(leaked):
    bo = leaked.bo
    shared, own = (bo.do("create_item", title=title, propose=True)["proposal"] for title in ("Shared", "Own"))
    bo.git("push", "-q", "origin", f"mustered-proposal/{shared}")
    stale = bo.git("rev-parse", f"mustered-proposal/{own}")
    purge(leaked)
    leaked.ana.do("sync")
    with pytest.raises(Refused, match="would bring back"):
        leaked.ana.do("accept_proposal", name=shared)
    leaked.ana.do("reject_proposal", name=shared)

    bo.do("sync", follow=True)
    with pytest.raises(Refused, match="force-push took out"):
        pushes.push(remotes.require(bo.workspace), stale, "mustered-proposal/stale")
    bo.do("accept_proposal", name=own)
    assert_purged(leaked)
    assert leaked.ana.do("search", query="Own")["total"] == 1


def test_a_server_stops_tells_its_operators_and_lets_only_them_choose(leaked, quick_passes):
    ana, bo = leaked.ana, leaked.bo
    ana.say("WEB-1", f"You leaked {KEY}!")
    purge(type(leaked)(leaked.remote, bo, ana))
    with Hosted(ana) as server:
        assert "force-push" in eventually(ana.alerts)[0]
        assert server.http("bo").post("/api/sync", json={"restore": True}).json()["error"]["code"] == Forbidden.code
        http = server.http("ana")
        assert http.post("/api/sync").json()["error"]["code"] == "rewritten"
        assert http.post("/api/sync", json={"follow": True}).status_code == 200
    assert any(alert.startswith("Left out") for alert in ana.alerts())
    assert_purged(leaked)


def test_a_known_secret_that_was_committed_by_hand_is_not_pushed(team):
    ana, before = team.ana, team.remote.head
    ana.do("add_provider", name="llm", kind="openai", key=KEY)
    ana.write("guidelines/deploy.md", f"Use {KEY}\n"), ana.commit()
    assert "has a secret in guidelines/deploy.md" in ana.cli("sync", code=1).stderr
    assert (team.remote.head, "has a secret" in ana.do("get_sync")["trouble"]) == (before, True)

    ana.git("push", "-q")
    ana.write("guidelines/deploy.md", f"Use {KEY}\nand wait\n"), ana.commit()
    team.sync()
