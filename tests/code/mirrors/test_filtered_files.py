"""Nothing leaves the server that went past its path's filter."""

import pytest

from mustered.model.errors import Conflict, Refused
from tests.support.attachments import needs_git_crypt

RULE = "*.env filter=git-crypt diff=git-crypt\n"


def leaks(project):
    return project.origin.git("log", "--all", "-m", "--format=%s", "--name-only", "-Shunter2", "--text")


def work(dev, path, text="PASSWORD=hunter2\n"):
    dev.write_file(path=path, text=text), dev.commit_changes(message=f"Write {path}")


@needs_git_crypt
def test_a_plain_file_under_git_crypt_is_refused_and_the_advice_works(project):
    person = project.person
    person.git("crypt", "init"), project.push_by_hand("develop", ".gitattributes", RULE)
    project.push_by_hand("develop", "db.env", "ROOT=first\n")
    with project.run("dev", ref := project.task()) as dev:
        work(dev, "app.py", "pushed\n"), dev.push_branch()
        work(dev, "app.env"), work(dev, "db.env"), work(dev, "more.py", "more\n")
        project.push_by_hand("develop", "NEWS", "news\n"), dev.update_branch()
        with pytest.raises(Refused, match=r"app\.env, db\.env.*git-crypt") as refusal:
            dev.push_branch()
        assert 'squash=true and discard=["app.env", "db.env"]' in refusal.value.hint
        dev.commit_changes(message="More", squash=True, discard=["app.env", "db.env"]), dev.push_branch()
        assert dev.clone.git("status", "--porcelain") == ""
        # What is encrypted already may be moved.
        dev.clone.git("mv", "db.env", "old.env"), dev.commit_changes(message="Rename"), dev.push_branch()
        commit = dev.open_pull_request()["commit"]
        files = {file["path"]: file["old_path"] for file in dev.get_pull_request()["files"]}
        assert files == {"app.py": None, "more.py": None, "old.env": "db.env"}
    project.ws.do("merge_pull_request", ref=ref, commit=commit)
    person.git("pull", "-q")
    assert (person.path / "old.env").read_text() == "ROOT=first\n"
    assert leaks(project) == ""


def removed_again(project, dev):
    project.push_by_hand("develop", ".gitattributes", RULE), dev.update_branch()
    work(dev, "app.env"), dev.delete_file(path="app.env"), dev.commit_changes(message="Hide it")


def rule_dropped_first(project, dev):
    project.push_by_hand("develop", ".gitattributes", RULE), dev.update_branch()
    work(dev, ".gitattributes", "\n"), work(dev, "app.env")


def rule_of_the_branch_dropped(project, dev):
    work(dev, ".gitattributes", RULE), dev.push_branch()
    work(dev, ".gitattributes", "\n"), work(dev, "app.env")


def rule_added_afterwards(project, dev):
    work(dev, "app.env"), work(dev, ".gitattributes", RULE)


def rule_came_to_development(project, dev):
    work(dev, "app.env"), project.push_by_hand("develop", ".gitattributes", RULE)


def rule_came_to_production(project, dev):
    work(dev, "app.env"), project.push_by_hand("main", ".gitattributes", RULE)


def slipped_into_a_merge(project, dev):
    work(dev, "app.py", "mine\n"), project.push_by_hand("develop", ".gitattributes", RULE), dev.update_branch()
    dev.write_file(path="app.env", text="PASSWORD=hunter2\n")
    dev.clone.git("add", "-A"), dev.clone.git("commit", "-q", "--amend", "--no-edit")


def another_filter_by_a_macro(project, dev):
    project.push_by_hand("develop", ".gitattributes", "[attr]hidden filter=sops\n")
    project.push_by_hand("develop", "é é/.gitattributes", "app.* hidden\n")
    work(dev, "é é/deep/app.env")


@pytest.mark.parametrize(
    "steps",
    [
        removed_again,
        rule_dropped_first,
        rule_of_the_branch_dropped,
        rule_added_afterwards,
        rule_came_to_development,
        rule_came_to_production,
        slipped_into_a_merge,
        another_filter_by_a_macro,
    ],
)
def test_no_commit_of_a_push_gets_past_a_filter(project, steps):
    with project.run("dev", project.task()) as dev:
        steps(project, dev)
        with pytest.raises(Refused, match=r"app\.env"):
            dev.push_branch()
    assert leaks(project) == ""


def test_a_rule_that_the_development_branch_has_dropped_holds_no_more(project):
    project.push_by_hand("develop", ".gitattributes", RULE), project.person.git("push", "-q", "origin", "develop:main")
    project.push_by_hand("develop", ".gitattributes", "\n")
    with project.run("dev", ref := project.task()) as dev:
        work(dev, "app.env"), dev.push_branch()
    assert "hunter2" in project.text(f"task/{ref}", "app.env")


@pytest.mark.parametrize("name", ["git-crypt", "sops"])
def test_a_file_that_was_pushed_before_its_rule_came_is_not_merged(project, name):
    ws, (ref, commit) = project.ws, project.built(path="app.env", text="PASSWORD=hunter2\n")
    project.push_by_hand("develop", ".gitattributes", f"*.env filter={name}\n")
    with pytest.raises(Conflict, match=rf"app\.env.*{name}"):
        ws.do("merge_pull_request", ref=ref, commit=commit)
    project.look()
    assert ws.get(ref)["assignee"] == "dev"
    with project.run("dev", ref) as dev:
        dev.update_branch(), work(dev, "app.py", "fine\n"), dev.push_branch()
        assert "app.env" in dev.get_pull_request()["conflict"]
        dev.commit_changes(message="Leave the settings to a person", discard=["app.env"])
        commit = dev.push_branch()["commit"]
    ws.do("merge_pull_request", ref=ref, commit=commit)
    assert project.origin.git("ls-tree", "--name-only", "develop").split() == [".gitattributes", "README", "app.py"]


def test_what_a_person_committed_through_a_filter_of_their_own_is_merged(project):
    ws, ref = project.ws, project.task()
    project.person.git("config", "filter.shout.clean", "tr a-z A-Z")
    project.push_by_hand("develop", ".gitattributes", "*.txt filter=shout\n")
    project.push_by_hand(f"task/{ref}", "note.txt", "hello\n")
    with project.run("dev", ref) as dev:
        work(dev, "note.txt"), work(dev, "app.py", "fine\n")
        dev.commit_changes(message="Work", squash=True, discard=["note.txt"]), dev.push_branch()
        commit = dev.open_pull_request()["commit"]
    ws.do("merge_pull_request", ref=ref, commit=commit)
    assert project.text("develop", "note.txt") == "HELLO"
