import pytest

from mustered.model.errors import Conflict, Refused
from mustered.store.git.remotes import Remote
from mustered.tracker.sync import sync
from mustered.tracker.sync.leadership import NotLeader
from tests.support.clone import MUSTERED, Clone, eventually, git
from tests.support.served import Served


@pytest.fixture
def ref(team):
    ref = team.ana.new("Shared", skill="db", description="Base")
    team.sync()
    team.ana.drain()
    return ref


def titles(clone):
    return {item["title"]: item for item in clone.do("list_items", all=True)["items"]}


def test_the_first_push_names_the_remote_and_asks_and_pushes_the_board_alone(tmp_path):
    git(tmp_path, "init", "-q", "--bare", "remote.git"), git(tmp_path, "init", "-q", "code")
    code = Clone(tmp_path / "code")
    code.write("app.py", ""), code.commit(), code.git("tag", "-am", "v1", "v1")
    code.git("remote", "add", "origin", str(tmp_path / "remote.git"))
    code.cli("init")
    assert str(tmp_path / "remote.git") in code.cli("sync", code=1).stderr
    assert git(tmp_path / "remote.git", "for-each-ref") == ""
    code.cli("sync", "--yes"), code.new(), code.cli("sync")
    assert git(tmp_path / "remote.git", "for-each-ref", "--format=%(refname)") == "refs/heads/mustered"

    git(tmp_path, "init", "-q", "--bare", "public.git")
    code.git("remote", "set-url", "origin", str(tmp_path / "public.git"))
    assert code.json("sync", code=1)["error"]["code"] == "unconfirmed"


def test_both_file_the_same_number_and_each_dependency_means_what_its_author_meant(team):
    for who, clone in (("Ana", team.ana), ("Bo", team.bo)):
        clone.new(f"{who} waits", blocked_by=[clone.new("Same title", description=who)])
    team.sync()
    for who in ("Ana", "Bo"):
        assert team.bo.get(titles(team.bo)[f"{who} waits"]["blocked_by"][0])["description"] == who
    assert (team.bo.get("WEB-1")["description"], len(team.bo.refs()), team.bo.problems()) == ("Ana", 4, [])


def test_tasks_added_on_both_sides_both_appear(team, ref):
    team.ana.new("One", parent=ref), team.bo.new("Two", parent=ref)
    team.sync()
    assert [step["title"] for step in team.ana.get(ref)["plan"]] == ["One", "Two"]


def test_absence_is_not_deletion_and_a_close_reaches_the_other_clone(team, ref):
    team.ana.new("Only Ana has it"), team.ana.move(ref, "done")
    team.bo.do("set_value", key="a", value="b"), team.bo.do("sync")
    team.sync()
    assert {title: item["state"] for title, item in titles(team.bo).items()} == {
        "Shared": "done",
        "Only Ana has it": "ready",
    }


def test_upstream_wins_the_field_and_the_other_value_is_kept_as_a_comment(team, ref):
    team.ana.update(ref, title="Ana's", description="Ana's text", labels=["a"])
    team.bo.update(ref, title="Bo's", description="Bo's ``` text", labels=["b"], priority="low")
    team.sync()
    item = team.ana.get(ref)
    assert [item[key] for key in ("title", "description", "labels", "priority")] == [
        "Ana's",
        "Ana's text",
        ["a", "b"],
        "low",
    ]
    kept = [comment["body"] for comment in item["comments"]]
    assert (len(kept), "@bo's" in kept[0], "\nBo's\n" in kept[0], "````\nBo's ``` text\n````" in kept[1]) == (
        2,
        True,
        True,
        True,
    )
    assert "mustered: WEB-1 title: Bo's → Ana's" in team.ana.story(ref=ref)


def test_a_move_on_both_sides_merges_as_one_unit(team, ref):
    team.ana.move(ref, "in-progress"), team.bo.move(ref, "review", by="dev")
    team.sync()
    assert [team.bo.get(ref)[key] for key in ("status", "assignee", "handed_off_by")] == ["in-progress", "dev", None]


def test_a_conflict_outside_an_item_is_kept_in_an_item_that_wakes_nobody(team):
    (
        team.ana.do("set_guidelines", scope="WEB", text="Ana's way"),
        team.bo.do("set_guidelines", scope="WEB", text="Bo's way"),
    )
    team.sync()
    item = team.ana.get("WEB-1")
    assert (team.bo.do("get_board")["guidelines"], item["assignee"], "Bo's way" in item["description"]) == (
        "Ana's way",
        "bo",
        True,
    )
    assert team.ana.queued() == []


@pytest.mark.parametrize("by_hand", [False, True])
@pytest.mark.parametrize("deleter", ["ana", "bo"])
def test_an_edit_beats_a_deletion_and_never_lands_on_a_similar_item(team, ref, deleter, by_hand):
    team.ana.say(ref, "Old comment"), team.sync()
    deleting, editing = (team.ana, team.bo) if deleter == "ana" else (team.bo, team.ana)
    (deleting.file(ref).unlink(), deleting.commit()) if by_hand else deleting.do("delete_item", ref=ref)
    deleting.new("Shared", skill="db", description="Base")
    editing.update(ref, priority="urgent")
    team.sync()
    assert (team.ana.get(ref)["priority"], team.ana.get("WEB-2")["priority"]) == ("urgent", None)
    assert team.ana.get(ref)["comments"][0]["body"] == "Old comment"
    team.ana.do("delete_item", ref=ref), team.sync()
    assert team.bo.refs() == ["WEB-2"]


def test_a_removed_member_stays_removed_whatever_was_edited_meanwhile(team):
    team.ana.do("remove_member", handle="qa"), team.bo.do("update_member", handle="qa", add_skills=["x"])
    team.sync()
    assert "qa" not in [member["handle"] for member in team.bo.do("list_members")["items"]]


def test_a_file_adopted_in_one_clone_and_edited_or_adopted_in_another_makes_one_item(team):
    for name in ("a", "b"):
        team.bo.write(f"boards/WEB/{name}.md", f"# Idea {name}\n\nFirst.\n\nSecond.\n")
    team.bo.commit(), team.bo.git("push", "-q")
    team.ana.do("sync"), team.ana.tick()
    team.bo.replace("boards/WEB/a.md", "Second.", "Second, edited."), team.bo.commit()
    team.bo.do("repair"), team.bo.move("WEB-2", "backlog")
    team.sync()
    assert team.ana.refs() == ["WEB-1", "WEB-2"]
    assert (team.ana.get("WEB-1")["description"], team.ana.get("WEB-2")["status"]) == (
        "First.\n\nSecond, edited.",
        "backlog",
    )


def test_a_review_round_trip_within_one_sync_wakes_dev(team, ref):
    team.ana.move(ref, "in-progress", by="dev"), team.sync(), team.ana.drain()
    team.bo.move(ref, "review", by="dev"), team.bo.move(ref, "in-progress", by="lead")
    team.sync()
    assert team.ana.queued() == [("dev", ref)]


def test_a_cycle_made_by_a_merge_is_reported_with_its_path(team, ref):
    other = team.ana.new()
    team.sync()
    team.ana.do("link_items", ref=ref, blocked_by=[other]), team.bo.do("link_items", ref=other, blocked_by=[ref])
    team.sync()
    assert "WEB-1 → WEB-2 → WEB-1" in team.bo.cli("check", code=1).stdout
    assert (team.ana.queued(), "blocked by WEB-2" in team.ana.cli("why", ref).stdout) == ([], True)


def test_uncommitted_work_survives_a_sync(team, ref):
    team.ana.update(ref, priority="high"), team.ana.do("sync")
    team.bo.type(ref, title="Still typing")
    team.bo.do("sync")
    assert ("title: Still typing" in team.bo.file(ref).read_text(), team.bo.get(ref)["priority"]) == (True, "high")


@pytest.fixture
def race(team, monkeypatch):
    """Has Ana do something and push it just before Bo's next push."""

    def arrange(rival):
        push = Remote.set_branch

        def overtaken(remote, *args):
            monkeypatch.setattr(Remote, "set_branch", push)
            rival(), team.ana.do("sync")
            return push(remote, *args)

        monkeypatch.setattr(Remote, "set_branch", overtaken)

    return arrange


def test_a_push_that_loses_a_race_is_merged_and_tried_again(team, race):
    team.bo.new("Bo's")
    race(lambda: team.ana.new("Ana's"))
    team.bo.do("sync")
    assert {title: item["ref"] for title, item in titles(team.remote).items()} == {"Ana's": "WEB-1", "Bo's": "WEB-2"}


def test_a_synced_claim_counts_only_once_its_push_is_accepted(team, race):
    first, second = team.ana.new(status="backlog"), team.ana.new(status="backlog")
    team.sync()
    race(lambda: team.ana.do("claim", ref=first))
    with pytest.raises(Conflict, match="held by ana"):
        team.bo.do("claim", ref=first, sync=True)
    assert (team.bo.get(first)["assignee"], team.bo.get(first)["comments"]) == ("ana", [])
    team.bo.cli("claim", second, "--sync")
    assert (team.remote.get(second)["assignee"], team.bo.head) == ("bo", team.remote.head)


def test_a_synced_claim_that_cannot_be_pushed_changes_nothing(team):
    ref = team.bo.new(status="backlog")
    team.protect()
    with pytest.raises(Refused, match="nothing was changed"):
        team.bo.do("claim", ref=ref, sync=True)
    assert team.bo.get(ref)["assignee"] is None


def test_offline_writes_go_on_and_the_cli_and_the_board_say_what_is_unpushed_and_why(team, tmp_path):
    away = team.remote.path.rename(tmp_path / "away")
    assert "1 commit ahead of origin/main" in team.ana.cli("new", "Offline").stderr
    assert "cannot be reached" in team.ana.cli("sync", code=1).stderr
    with Served(team.ana) as server:
        page = server.http().get(server.signin, follow_redirects=True).text
        assert ("1 commit is saved here and not yet pushed" in page, "origin cannot be reached" in page) == (True, True)
        away.rename(team.remote.path)
        eventually(lambda: team.remote.refs() == ["WEB-1"])
    team.bo.git("fetch", "-q")
    assert "1 commit behind origin/main" in team.bo.cli("list").stderr


def test_a_password_in_the_remotes_url_is_never_shown(ws):
    ws.git("remote", "add", "origin", "https://ana:hunter2@git.example/board.git")
    assert ws.json("sync", "--status")["url"] == "https://git.example/board.git"


def test_the_server_syncs_by_itself_and_wakes_agents_for_what_it_pulls(team):
    team.bo.new("From Bo"), team.bo.do("sync")
    with Served(team.ana) as server:
        pm = server.http("pm")
        assert pm.post("/api/work").json()["item"]["title"] == "From Bo"
        pm.post("/api/items/WEB-1/comments", json={"body": "Seen"})
        eventually(lambda: team.remote.get("WEB-1")["comments"])


def test_where_the_branch_is_protected_changes_roll_onto_one_proposal_branch(team, ref):
    hook = team.protect()
    team.bo.update(ref, title="First")
    said = team.bo.cli("sync").stderr
    assert all(words in said for words in ("through a pull request", "mustered-proposal/sync-", "bypass"))
    team.bo.update(ref, title="Second")
    branch = team.bo.do("sync")["proposal"]
    assert team.remote.git("for-each-ref", "--format=%(refname:short)").split() == ["main", branch]

    # The pull request is squashed, while Bo goes on with the same field.
    hook.unlink()
    team.ana.git("fetch", "-q"), team.ana.git("merge", "-q", "--squash", f"origin/{branch}")
    team.ana.git("commit", "-q", "--no-edit")
    team.bo.update(ref, title="Third")
    team.sync()
    assert (team.ana.get(ref)["title"], team.ana.get(ref)["comments"]) == ("Third", [])


def test_another_workspace_is_never_merged_in(team, tmp_path):
    stranger = Clone.init(tmp_path / "stranger", email="x@example.com")
    stranger.git("remote", "add", "origin", str(team.remote.path))
    with pytest.raises(Refused, match="different workspaces"):
        stranger.do("sync", by="ana", yes=True)


def test_a_shallow_clone_syncs(team, ref, tmp_path):
    shallow = team.remote.clone(tmp_path / "shallow", "--depth", "1")
    team.ana.new("Ana's"), team.ana.do("sync")
    shallow.new("Shallow"), shallow.do("sync", yes=True)
    assert (len(team.remote.refs()), team.remote.problems()) == (3, [])
    assert [line.split(" ", 2)[2][:5] for line in shallow.story(by="ana")] == ["filed", "filed"]


def test_taking_over_counts_once_it_is_pushed(team):
    hook = team.protect()
    with pytest.raises(Refused):
        team.bo.tick(take_over=True)
    with pytest.raises(NotLeader):
        team.bo.tick()
    hook.unlink()
    team.bo.tick(take_over=True), team.ana.do("sync")
    with pytest.raises(NotLeader):
        team.ana.tick()


def merge_pull_request(team, branch, how):
    ana = team.ana
    ana.git("fetch", "-q")
    if how == "rebase":
        ana.git("cherry-pick", *ana.git("rev-list", "--reverse", "--no-merges", f"main..origin/{branch}").split())
    else:
        ana.git("merge", "-q", "--squash", f"origin/{branch}"), ana.git("commit", "-qm", "Board changes (#1)")


def push_past_protection(team):
    team.remote.git("fetch", "-q", str(team.ana.path), "main:main")


@pytest.mark.parametrize("how", ["rebase", "squash with a title only"])
def test_after_a_pull_request_is_merged_later_changes_on_both_sides_stand(team, ref, how):
    ana, bo, other = team.ana, team.bo, team.ana.new(assignee="ana")
    team.sync(), team.protect()
    bo.update(ref, priority="low", labels=["x"]), bo.do("sync")
    ana.update(other, labels=["blocker"]), push_past_protection(team)
    merge_pull_request(team, bo.do("sync")["proposal"], how)
    ana.update(other, labels=[]), ana.update(ref, labels=[]), push_past_protection(team)
    ana.drain()
    assert (bo.do("sync")["proposal"], bo.do("get_sync")["ahead"]) == (None, 0)
    ana.git("pull", "-q", str(bo.path))
    assert ana.queued() == []
    assert sum("priority" in line for line in ana.story(ref=ref)) == 1
    bo.update(ref, priority="high"), bo.do("sync")
    assert [bo.get(ref)[key] for key in ("priority", "labels", "comments")] + [bo.get(other)["labels"]] == [
        "high",
        [],
        [],
        [],
    ]


def test_the_rolling_branch_goes_on_after_someone_adds_to_it(team, ref):
    team.protect()
    team.bo.say(ref)
    branch = team.bo.do("sync")["proposal"]
    team.ana.git("fetch", "-q"), team.ana.git("switch", "-q", branch), team.ana.say(ref), team.ana.git("push", "-q")
    team.bo.say(ref)
    assert (team.bo.do("sync")["proposal"], team.bo.get(ref)["comment_count"]) == (branch, 3)


def test_a_push_that_the_boards_own_hook_refuses_is_not_proposed(team, ref):
    team.remote.cli("hooks", "install")
    team.bo.hand_edit(ref, status="nope")
    assert "not a column" in team.bo.cli("sync", code=1).stderr
    assert "proposal" not in team.remote.git("for-each-ref")


@pytest.mark.parametrize(
    "setting", [("url.../public.git.pushInsteadOf", "../remote.git"), ("--add", "remote.origin.url", "../public.git")]
)
def test_any_new_place_that_a_push_would_reach_is_asked_about(team, setting):
    team.ana.git("config", *setting), team.ana.new()
    assert "public.git" in team.ana.json("sync", code=1)["error"]["message"]


def test_a_restored_issue_gets_its_tasks_and_incoming_links_back(team, ref):
    task, waiting = team.ana.new(parent=ref), team.ana.new(blocked_by=[ref])
    team.sync()
    team.ana.do("delete_item", ref=ref), team.bo.update(ref, priority="high")
    team.sync()
    assert ([step["ref"] for step in team.ana.get(ref)["plan"]], team.ana.get(waiting)["blocked_by"]) == ([task], [ref])


def test_a_new_link_or_item_beats_the_deletion_of_what_it_needs(team, ref):
    team.ana.do("create_board", key="OPS"), team.sync()
    team.ana.do("delete_item", ref=ref), team.ana.do("remove_board", board="OPS")
    waiting = team.bo.new(board="OPS", blocked_by=[ref])
    team.sync()
    assert (team.ana.get(waiting)["waiting_on"], team.ana.problems()) == ([ref], [])


def test_sync_leaves_a_workspace_its_settings_and_an_owner(team):
    team.ana.do("update_member", handle="bo", role="owner"), team.sync()
    team.ana.do("update_member", handle="bo", role="member"), team.bo.do("update_member", handle="ana", role="member")
    team.sync()
    assert team.bo.do("get_member", handle="ana")["role"] == "owner"
    team.ana.git("rm", "-q", "mustered.yml"), team.ana.commit(), team.ana.git("push", "-q")
    team.bo.do("sync")
    assert team.remote.do("get_settings")["name"] == "Acme"


@pytest.mark.parametrize("refspec", [None, "+refs/heads/*:refs/heads/*", "+refs/heads/main:refs/heads/main"])
def test_a_mirror_loses_no_commit_to_a_fetch_or_to_a_push(team, tmp_path, refspec):
    mirror = team.remote.clone(tmp_path / "mirror.git", "--bare" if refspec else "--mirror")
    if refspec:
        mirror.git("config", "remote.origin.fetch", refspec)
    mirror.new("Before the fetch"), team.bo.new("Bo's"), team.bo.do("sync")
    meanwhile = f"#!/bin/sh\nrm $0\n{MUSTERED} -C {mirror.path} new 'During the push'\n"
    team.remote.write("hooks/post-receive", meanwhile).chmod(0o755)
    mirror.do("sync", yes=True), mirror.do("sync"), team.bo.do("sync")
    assert titles(mirror).keys() == titles(team.bo).keys() == {"Before the fetch", "Bo's", "During the push"}


@pytest.mark.parametrize("was", ["renamed", "deleted"])
def test_a_branch_that_is_gone_from_the_remote_is_not_pushed_anew_unasked(team, was):
    ana, remote = team.ana, team.remote
    remote.git(*(("branch", "-m", "main", "trunk") if was == "renamed" else ("update-ref", "-d", "refs/heads/main")))
    ana.new()
    for _ in range(2):
        assert "the branch main is gone from origin" in ana.cli("sync", code=1).stderr
    assert "is gone" in ana.cli("claim", ana.new(skill="legal"), "--sync", code=1).stderr
    assert not remote.git("for-each-ref", "refs/heads/main")
    if was == "renamed":
        assert "git config branch.main.merge refs/heads/NEW" in ana.cli("sync", code=1).stderr
        ana.git("config", "branch.main.merge", "refs/heads/trunk")
    pushed = ana.do("sync", yes=was == "deleted")["pushed"]
    assert pushed == (2 if was == "renamed" else int(ana.git("rev-list", "--count", "HEAD")))
    assert remote.git("for-each-ref", "--format=%(objectname)", "refs/heads") == ana.head


@pytest.mark.parametrize("second", ["gone", "refusing"])
def test_a_claim_counts_when_only_a_second_push_url_fails(team, tmp_path, second):
    ana, copy = team.ana, tmp_path / "copy.git"
    if second == "refusing":
        team.remote.clone(copy, "--bare").write("hooks/pre-receive", "#!/bin/sh\nexit 1\n").chmod(0o755)
    for url in (team.remote.path, copy):
        ana.git("remote", "set-url", "--add", "--push", "origin", str(url))
    ref = ana.new(skill="legal")
    ana.do("sync", yes=True), ana.cli("claim", ref, "--sync")
    ana.do("revoke_key", id=ana.do("create_key")["id"]), ana.do("sync")
    assert (ana.get(ref)["assignee"], ana.head, sync.has_unsent(ana.workspace)) == ("ana", team.remote.head, False)


def test_agreeing_to_push_is_not_undone_by_a_sync_that_is_under_way(team, tmp_path):
    team.remote.git("update-ref", "-d", "refs/heads/main")
    slow = (
        f'#!/bin/sh\n[ -e {tmp_path}/begun ] || {{ touch {tmp_path}/begun; sleep 0.5; }}\nexec git upload-pack "$@"\n'
    )
    team.ana.write("../slow", slow).chmod(0o755), team.ana.git("config", "remote.origin.uploadpack", f"{tmp_path}/slow")
    with team.ana.spawn("sync"):
        eventually((tmp_path / "begun").exists), team.ana.do("sync", yes=True)
    assert team.remote.head == team.ana.head
