"""Branches that Mustered does not use cannot break it."""

import pytest

from mustered.model.errors import Refused


def pack(project, *names):
    """A host keeps such names in one file, or a database, so its disk has no say in them."""
    project.origin.git("pack-refs", "--all")
    file, tip = project.origin.path / "packed-refs", project.tip("develop").encode()
    lines = [*file.read_bytes().splitlines()[1:], *(b"%s refs/heads/%s" % (tip, name) for name in names)]
    file.write_bytes(b"\n".join(lines) + b"\n")


def listed(project, ref):
    return [branch["name"] for branch in project.ws.do("get_code", ref=ref)["branches"]]


def test_names_that_no_disk_could_hold_side_by_side(project):
    """To a disk that ignores case, `docs` and `DOCS/setup` are what `docs` and `docs/setup` are to any."""
    ref = project.task()
    names = [ref, f"{ref}/more", ref.lower(), f"{ref}-{'long' * 80}"]
    pack(project, b"docs", b"docs/setup", b"DOCS/setup", b"DEVELOP/x", ref.encode() + b"-\xff", *map(str.encode, names))
    project.look()
    assert listed(project, ref) == sorted([*names, f"{ref}-\ufffd"])
    assert project.ws.do("fetch_repository", board="WEB")["trouble"] is None
    with project.run("dev", ref) as dev:
        dev.write_file(path="app.py", text="ok\n"), dev.commit_changes(message="Work"), dev.push_branch()
        assert (dev.note, dev.open_pull_request()["head"]) == (None, f"task/{ref}")


def test_branches_with_broken_objects(project):
    origin, ref = project.origin, project.task()
    for name in ("no-file", "no-commit", "sound"):
        project.push_by_hand(f"{ref}-{name}", "file", name)
    for lost in origin.git("rev-parse", f"{ref}-no-file:file", f"{ref}-no-commit").split():
        (origin.path / "objects" / lost[:2] / lost[2:]).unlink()
    text = origin.write("malformed", f"tree {origin.git('rev-parse', 'develop^{tree}')}\nauthor nobody\n\nOdd\n")
    origin.write(f"refs/heads/{ref}-odd", origin.git("hash-object", "-w", "--literally", "-t", "commit", str(text)))
    project.look()
    assert (listed(project, ref), project.ws.do("fetch_repository", board="WEB")["trouble"]) == ([f"{ref}-sound"], None)
    with project.run("dev", ref) as dev:
        assert dev.note is None


def test_a_development_branch_that_became_a_folder_of_branches(project):
    ws, ref = project.ws, project.task()
    with project.run("dev", ref) as dev:
        dev.write_file(path="app.py", text="ok\n"), dev.commit_changes(message="Work")
    project.origin.git("branch", "-m", "develop", "develop/next")
    ws.do("set_repository", board="WEB", url=str(project.origin.path), development="develop/next")
    with project.run("dev", ref) as dev:
        assert (dev.note, dev.clone.git("rev-parse", "origin/develop/next")) == (None, project.tip("develop/next"))
        dev.push_branch()


def test_a_branch_in_the_way_of_a_tasks_name_is_avoided_or_named(project):
    one, other = project.task(), project.task()
    project.origin.git("branch", f"task/{one}/notes", "develop")
    with project.run("dev", one) as dev:
        dev.write_file(path="app.py", text="ok\n"), dev.commit_changes(message="Work")
        branch = dev.push_branch()["branch"]
    assert branch == f"task/{one}-{dev.run.item_id}"
    project.origin.git("branch", "-D", branch, f"task/{one}/notes"), project.origin.git("branch", "task", "develop")
    with project.run("dev", other) as dev, pytest.raises(Refused, match="the branch task is in the way"):
        dev.push_branch()


def test_a_mirror_as_the_first_release_left_it_serves_while_the_repository_is_away(project):
    ref, (mirror,) = project.task(), (project.ws.workspace.private / "code").glob("*.git")
    project.origin.git("init", "-q", "--bare", str(old := mirror.with_name("old")))
    project.origin.git("push", "-q", str(old), "refs/heads/*:refs/heads/*")
    mirror.rename(mirror.parent.with_name("aside")), old.rename(mirror)
    project.origin.path.rename(away := project.origin.path.with_name("away"))
    with project.run("dev", ref) as dev:
        assert ("cannot be reached" in dev.note, dev.list_files()["entries"]) == (True, ["README"])
    away.rename(project.origin.path)
    project.push_by_hand("develop", "NEWS", "news\n")
    with project.run("dev", ref) as dev:
        assert (dev.note, dev.list_files()["entries"]) == (None, ["NEWS", "README"])
