"""What a force-push took out of a code repository does not go back, and the tasks that were built on it go on."""

import pytest

from mustered.model.errors import Conflict, Refused
from tests.support.clone import git


def rewind(project, branch, to):
    project.origin.git("update-ref", f"refs/heads/{branch}", to)


def history(project, branch):
    return project.origin.git("log", "-p", branch)


@pytest.fixture
def leaked(project):
    project.push_by_hand("develop", "prod.env", "PASSWORD=hunter2\n")
    return project


def test_an_old_clone_pushes_only_its_own_work(leaked):
    ref = leaked.task()
    with leaked.run("dev", ref) as dev:
        dev.write_file(path="app.py", text="mine"), dev.commit_changes(message="Greet")
        dev.write_file(path="prod.env", text="PASSWORD=hunter2\nPORT=1\n"), dev.commit_changes(message="Set the port")
        rewind(leaked, "develop", "main"), leaked.push_by_hand("develop", "later.py", "x")
    with leaked.run("dev", ref) as dev:
        with pytest.raises(Refused, match="force-push"):
            dev.commit_changes(message="All in one", squash=True)
        with pytest.raises(Refused, match="force-push") as refusal:
            dev.push_branch()
        assert "update_branch" in refusal.value.hint and not leaked.tip(f"task/{ref}")
        assert "prod.env" in dev.update_branch()["message"]
        dev.push_branch()
        assert "PORT=1" in dev.clone.git("log", "-p", "--branches=left/*")
    assert "hunter2" not in history(leaked, "--all")
    assert (leaked.text(f"task/{ref}", "app.py"), leaked.text(f"task/{ref}", "later.py")) == ("mine", "x")


def test_a_pushed_task_goes_back_and_on_from_a_new_branch(leaked):
    ws, (ref, commit) = leaked.ws, leaked.built()
    rewind(leaked, "develop", "main"), leaked.look()
    assert any(f"task/{ref}" in text for text in ws.alerts())
    with leaked.run("lead", ref) as lead:
        with pytest.raises(Conflict, match="force-push"):
            lead.merge_pull_request(commit=commit)
        with pytest.raises(Refused, match="force-push"):
            lead.update_branch()
    leaked.look()
    with leaked.run("dev", ref) as dev:
        dev.update_branch(), dev.push_branch()
        commit = dev.open_pull_request()["commit"]
        ws.move(ref, "review", by="dev")
    with leaked.run("lead", ref) as lead:
        lead.merge_pull_request(commit=commit)
        assert ws.move(ref, "done", by="lead")["state"] == "done"
    assert "hunter2" not in history(leaked, "develop") and leaked.text("develop", "app.py") == "print('hello')"


def test_a_task_goes_on_from_its_branch_as_a_person_rewrote_it(project):
    branch = f"task/{(ref := project.task())}"
    with project.run("dev", ref) as dev:
        dev.write_file(path="app.py", text="mine"), (clean := dev.commit_changes(message="Greet")["commit"])
        dev.write_file(path="prod.env", text="hunter2"), dev.commit_changes(message="Oops"), dev.push_branch()
        dev.write_file(path="more.py", text="more"), dev.commit_changes(message="More")
        rewind(project, branch, clean)
        with pytest.raises(Refused, match="force-push"):
            dev.push_branch()
        assert dev.update_branch()["branch"] == dev.push_branch()["branch"] == branch
    assert "hunter2" not in history(project, "--all")
    assert project.origin.git("ls-tree", "--name-only", branch).split() == ["README", "app.py", "more.py"]


def test_what_a_person_pushes_back_or_develop_still_has_is_not_refused(leaked):
    ws, (ref, commit), before = leaked.ws, leaked.built(), leaked.tip("develop")
    start = leaked.tip("main")
    for branch, to in (("develop", start), ("develop", before), ("main", before), ("main", start)):
        rewind(leaked, branch, to), leaked.look()
    ws.do("merge_pull_request", ref=ref, commit=commit)
    release = ws.do("open_release", ref=ws.new())
    assert ws.do("merge_pull_request", ref=release["approval"], commit=release["commit"])["state"] == "merged"


@pytest.mark.parametrize("methods", [("merge",), ("rebase",)])
def test_a_release_branch_is_replaced(on_github, shop, methods):
    ws, shop.merge_methods, shop.deletes_heads = on_github.ws, methods, True
    shop.commit("develop", {"app.py": "one"})
    clean = git(shop.path, "rev-parse", "develop")
    shop.commit("develop", {"prod.env": "hunter2"})
    release = ws.do("open_release", ref=ws.new())
    shop.commit("develop", {"prod.env": "gone"}), on_github.look()
    git(shop.path, "update-ref", "refs/heads/develop", clean), shop.commit("develop", {"prod.env": "gone"})
    on_github.look()
    shop.merge(ws.do("get_pull_request", ref=release["approval"])["number"], by="ana")
    assert "hunter2" not in git(shop.path, "log", "-p", "main")
