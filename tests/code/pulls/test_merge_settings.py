"""Releases and task merges under a repository's own settings: no merge commits, and head branches deleted."""

from unittest import mock

import pytest

from mustered.code.forges.github.repository import GitHubRepository
from mustered.model.errors import Conflict, Forbidden, Refused
from mustered.model.runtimes import Runtime
from mustered.store.state import state
from tests.support.clone import git
from tests.support.github.world import Refusal


@pytest.fixture
def project(on_github):
    return on_github


def ask(project, shop, files):
    """The release of a new issue whose change is on develop."""
    issue = project.ws.new()
    shop.commit("develop", files)
    return project.ws.do("open_release", ref=issue)


def ship(project, shop, release, method=None):
    shop.merge(release["number"], by="ana", method=method), project.look()
    assert project.ws.get(release["approval"])["status"] == "done"


def files(shop, branch):
    names = git(shop.path, "ls-tree", "--name-only", branch).split()
    return {name: git(shop.path, "show", f"{branch}:{name}") for name in names}


@pytest.mark.parametrize("method", ["squash", "rebase"])
def test_releases_work_again_and_again_without_merge_commits(project, shop, method):
    ws, shop.merge_methods, shop.deletes_heads = project.ws, (method,), True
    issue = ws.get(project.merged(text="first"))["parent"]
    assert ws.do("get_code", ref=issue)["unreleased"]
    ship(project, shop, ws.do("open_release", ref=issue))
    assert not ws.do("get_code", ref=issue)["unreleased"]
    with pytest.raises(Refused, match="nothing to merge"):
        ws.do("open_release", ref=ws.new())
    shop.commit("main", {"hot.py": "fix"})
    for text in ("second", "first"):
        release = ask(project, shop, {"app.py": text})
        assert [each["path"] for each in ws.do("get_pull_request", ref=release["approval"])["files"]] == ["app.py"]
        ship(project, shop, release)
        assert files(shop, "main") == {"app.py": text, "hot.py": "fix"}
    assert not git(shop.path, "rev-list", "--merges", "--all")


def test_an_open_release_follows_develop_and_carries_nothing_else(project, shop):
    ws, shop.merge_methods = project.ws, ("rebase",)
    first = ask(project, shop, {"a.py": "one"})
    shop.commit(first["head"], {"unreviewed.py": "x"})
    second = ask(project, shop, {"b.py": "one"})
    shop.commit("develop", {"a.py": "two"}), project.look()
    assert second["number"] == first["number"]
    ship(project, shop, first)
    assert (files(shop, "main"), ws.get(second["approval"])["status"]) == (files(shop, "develop"), "done")


def test_a_hot_fix_that_conflicts_is_resolved_by_a_task(project, shop):
    ws, shop.merge_methods = project.ws, ("squash",)
    ship(project, shop, ask(project, shop, {"app.py": "one"}))
    release = ask(project, shop, {"app.py": "two"})
    shop.commit("main", {"app.py": "hot"}), ws.drain(), project.look()
    assert "conflicts with main" in ws.get(release["approval"])["comments"][-1]["body"]
    with pytest.raises(Conflict, match=r"app\.py"):
        ws.do("open_release", ref=ws.new())
    with project.run("dev", ref := project.task()) as dev:
        with pytest.raises(Conflict):
            dev.update_branch(production=True)
        dev.write_file(path="app.py", text="both"), dev.commit_changes(message="Merge"), dev.push_branch()
        shop.merge(dev.open_pull_request()["number"], by="ana")
    project.look()
    release |= ws.do("get_pull_request", ref=release["approval"])
    assert release["url"] in ws.get(release["approval"])["comments"][-1]["body"]
    ship(project, shop, release)
    ship(project, shop, ask(project, shop, {"app.py": f"after {ref}"}))
    assert files(shop, "main") == files(shop, "develop")


@pytest.mark.parametrize("is_known", [True, False], ids=["as the first release left it", "made by hand"])
def test_a_release_from_develop_that_was_squashed_does_not_spoil_the_next(project, shop, is_known):
    ws = project.ws
    shop.commit("develop", {"app.py": "one"})
    number = ws.do("open_release", ref=ws.new())["number"] if is_known else shop.open_pull("develop", "main").number
    shop.merge(number, by="ana", method="squash"), project.look()
    with state.opened(ws.workspace) as db:
        db.execute("UPDATE pulls SET data = json_remove(data, '$.merge_commit')")
    shop.commit("main", {"hot.py": "fix"}), shop.commit("develop", {"app.py": "two"})
    stuck = shop.open_pull("develop", "main", f"Release {(issue := ws.new())}")
    project.look()
    ship(project, shop, ws.do("open_release", ref=issue), "squash")
    assert (files(shop, "main"), stuck.state) == ({"app.py": "two", "hot.py": "fix"}, "closed")


def test_a_task_with_a_resolved_conflict_merges_where_only_rebasing_is_allowed(project, shop):
    ws, shop.merge_methods = project.ws, ("rebase",)
    ref, _ = project.built(text="ours")
    shop.commit("develop", {"app.py": "theirs"}), ws.move(ref, "in-progress")
    with project.run("dev", ref) as dev:
        with pytest.raises(Conflict):
            dev.update_branch()
        dev.write_file(path="app.py", text="both"), dev.commit_changes(message="Merge")
        commit = dev.push_branch()["commit"]
        ws.move(ref, "review", by="dev")
    with project.run("lead", ref) as lead:
        assert lead.merge_pull_request(commit=commit)["state"] == "merged"
        ws.move(ref, "done", by="lead")
    project.look()
    assert (files(shop, "develop"), ws.do("list_pull_requests")["items"]) == ({"app.py": "both"}, [])
    with pytest.raises(Refused, match="nothing to merge"):
        ws.do("open_pull_request", ref=ref)


def test_develop_survives_a_release_where_head_branches_are_deleted(project, shop):
    shop.deletes_heads = True
    project.built()
    release = ask(project, shop, {"a.py": "one"})
    develop = shop.commit("develop", {"a.py": "two"})
    project.look(), shop.merge(release["number"], by="ana")
    assert (shop.head("develop"), shop.pulls[1].base) == (develop, "develop")
    assert shop.holds(shop.head("main"), develop)


@pytest.mark.parametrize("is_retargeted", [True, False], ids=["by GitHub", "with git"])
def test_develop_is_made_again_with_its_pull_requests_if_it_is_deleted_after_a_release(
    project, hub, shop, is_retargeted
):
    ws, (ref, commit) = project.ws, project.built()
    for branch, base in (("bo/idea", "develop"), ("bo/hot", "main")):
        shop.commit(branch, {"idea.py": branch}, start=base), shop.open_pull(branch, base)
    release = ask(project, shop, {"a.py": "one"})
    develop = shop.commit("develop", {"a.py": "which the server has not seen"})
    shop.merge(release["number"], by="ana", method="squash")
    shop.delete_head(release["number"]) if is_retargeted else git(shop.path, "branch", "-D", "develop")
    hub.refusing_once["PATCH /repos/{owner}/{repo}/pulls/{pull_number}"] = Refusal(502, "Server Error")
    project.look(), project.look()
    assert (shop.head("develop"), ws.get(release["approval"])["status"]) == (develop, "done")
    assert [(shop.pulls[n].state, shop.pulls[n].base) for n in (1, 2, 3)] == [
        *[("open", "develop")] * 2,
        ("open", "main"),
    ]
    assert (ws.get(ref)["comments"], ws.do("list_repositories")["items"][0]["trouble"]) == ([], None)
    with project.run("lead", ref) as lead:
        assert lead.merge_pull_request(commit=commit)["base"] == "develop"


@pytest.mark.parametrize("is_renamed", [True, False])
def test_develop_stays_gone_if_no_release_took_it(project, shop, is_renamed):
    ship(project, shop, ask(project, shop, {"a.py": "one"}))
    if is_renamed:
        shop.rename("develop", "next")
    else:
        shop.commit("develop", {"secret": "x"}), project.look(), git(shop.path, "branch", "-D", "develop")
    project.look()
    assert shop.head("develop") is None
    assert "no branch develop" in project.ws.do("list_repositories")["items"][0]["trouble"]


def test_no_token_is_given_while_production_goes_by_an_unknown_name(project, shop):
    shop.protections = {"develop": {"lock_branch": {"enabled": True}}}
    with project.run("dev", project.task(), Runtime.CLAUDE_ROUTINE) as dev:
        shop.rename("main", "trunk")
        with pytest.raises(Refused, match="no branch main"):
            dev.get_repository_token()


def test_an_agent_that_had_a_writing_token_does_not_merge(project, shop):
    ws, ref = project.ws, project.task(assignee="lead")
    shop.protections = dict.fromkeys(("main", "develop"), {"lock_branch": {"enabled": True}})  # noqa: RUF024
    with project.run("lead", ref, Runtime.CLAUDE_ROUTINE) as lead:
        assert lead.get_repository_token()["can_write"]
        commit = shop.commit(f"task/{ref}", {"app.py": "under another name"}, start="develop")
        ws.update(ref, by="lead", assignee="dev")
    ws.do("open_pull_request", ref=ref), ws.move(ref, "review", by="dev")
    with project.run("lead", ref) as lead, pytest.raises(Forbidden, match="own work"):
        lead.merge_pull_request(commit=commit)


def test_a_release_that_is_merged_during_a_look_is_not_replaced(project, shop):
    shop.merge_methods, listed = ("squash",), GitHubRepository.pulls
    release = ask(project, shop, {"a.py": "one"})

    def list_then_merge(*arguments):
        found = listed(*arguments)
        shop.merge(release["number"], by="ana"), shop.commit("develop", {"a.py": "two"})
        return found

    with mock.patch.object(GitHubRepository, "pulls", list_then_merge):
        project.look()
    project.look()
    assert (len(shop.pulls), project.ws.get(release["approval"])["status"]) == (1, "done")
