"""A code repository that keeps files in Git LFS, with the real git-lfs."""

import shlex
import shutil
import subprocess

import pytest

from mustered.model.errors import Conflict, Refused, Unreachable
from tests.support.attachments import needs_lfs
from tests.support.code_host import code_host
from tests.support.hosted import Hosted
from tests.support.machines import Machines
from tests.support.sandboxes import needs_bubblewrap
from tests.support.services import Reply, http_service

pytestmark = needs_lfs
RULE = "*.png filter=lfs diff=lfs merge=lfs -text\n"
PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 2100
"""Larger than one piece on its way to a worker."""
TOKEN = "token-0123456789abcdef"


def use_lfs(project):
    project.person.git("lfs", "install", "--local")
    project.push_by_hand("develop", ".gitattributes", RULE)


def fresh_clone(origin, folder):
    """Of `develop`, checked by git-lfs."""
    fresh = origin.clone(folder, "--branch=develop")
    fresh.git("lfs", "install", "--local"), fresh.git("lfs", "pull")
    assert "OK" in fresh.git("lfs", "fsck")
    return fresh


def add_picture(dev, path="logo.png", content=PICTURE):
    dev.clone.write(path, content), dev.commit_changes(message="Add a picture")


def ship(project, dev):
    dev.push_branch()
    pull = dev.open_pull_request()
    project.ws.do("merge_pull_request", ref=pull["refs"][0], commit=pull["commit"])


def test_a_picture_follows_its_task_between_machines_and_reaches_a_fresh_clone(project, tmp_path):
    ws, ref, machines = project.ws, project.task(), Machines(tmp_path)
    use_lfs(project), project.push_by_hand("develop", "old.png", b"An earlier picture")
    machines.connect(ws, "one", "two")
    with machines.run(project, ref, "one") as dev:
        add_picture(dev)
    machines.connect(ws, "two")
    with machines.run(project, ref, "two") as dev:
        assert (dev.clone.path / "logo.png").read_bytes() == PICTURE
        dev.push_branch()
        commit = dev.open_pull_request()["commit"]
        ws.move(ref, "review", by="dev")
    with machines.run(project, ref, None, "lead") as lead:
        assert [(lead.clone.path / name).read_bytes() for name in ("logo.png", "old.png")] == [
            PICTURE,
            b"An earlier picture",
        ]
        assert lead.clone.git("status", "--porcelain") == ""
        lead.merge_pull_request(commit=commit)
    assert project.text("develop", "logo.png").startswith("version https://git-lfs.github.com/spec/v1\n")
    assert (fresh_clone(project.origin, tmp_path / "fresh").path / "logo.png").read_bytes() == PICTURE


@needs_bubblewrap
def test_a_commands_plain_git_commit_makes_a_pointer(project, tmp_path):
    ws, script = (
        project.ws,
        """echo Pixels > logo.png; git add .; git commit -qm Logo; mustered pr push
        echo Plain > app.env; echo '*.env filter=git-crypt' >> .gitattributes; git add .; git commit -qm Settings
        mustered pr push || mustered pr commit -m Rule --squash --discard app.env; mustered pr push""",
    )
    use_lfs(project)
    ws.cli("agent", "connect", "dev", "command", "--", "sh", "-ec", script)
    ref = project.task()
    with Hosted(ws):
        said = ws.transcript(ws.ended()[0])
    assert project.origin.git("log", "--format=%s", f"develop..task/{ref}", "--").split() == ["Rule", "Logo"], said
    ws.do("merge_pull_request", ref=ref, commit=ws.do("open_pull_request", ref=ref)["commit"])
    assert (fresh_clone(project.origin, tmp_path / "fresh").path / "logo.png").read_text() == "Pixels\n"


def test_a_folder_that_is_a_checkout_gets_the_picture(project):
    person = project.person
    use_lfs(project), project.ws.do("set_repository", board="WEB", url=str(person.path), production="develop")
    with project.run("dev", project.task()) as dev:
        add_picture(dev), ship(project, dev)
    assert ((person.path / "logo.png").read_bytes(), person.git("status", "--porcelain")) == (PICTURE, "")


def test_the_stored_token_uploads_it_and_a_failed_upload_pushes_nothing(project, tmp_path):
    use_lfs(project), project.push_by_hand("develop", "old.png", b"An earlier picture")
    with code_host(project.origin, TOKEN) as host:
        project.ws.do("set_repository", board="WEB", url=f"{host.url}/app", development="develop", token=TOKEN)
        with project.run("dev", ref := project.task()) as dev:
            assert (dev.clone.path / "old.png").read_bytes() == b"An earlier picture"
            add_picture(dev)
            host.is_full = True
            with pytest.raises(Unreachable, match="quota"):
                dev.push_branch()
            assert project.tip(f"task/{ref}") == ""
            host.is_full = False
            ship(project, dev)
    assert {credential for path, credential in host.seen if path.startswith("/objects/")} == {None}
    assert (fresh_clone(project.origin, tmp_path / "fresh").path / "logo.png").read_bytes() == PICTURE


def test_no_commit_sends_a_request_to_another_lfs_server(project):
    ws = project.ws
    use_lfs(project), project.push_by_hand("develop", "old.png", b"An earlier picture")
    ws.do("set_sandbox", engine="off")
    with http_service(lambda _: Reply(401)) as other, code_host(project.origin, TOKEN) as host:
        project.person.git("config", "lfs.url", project.origin.path.as_uri())
        for branch in ("main", "develop"):
            project.push_by_hand(branch, ".lfsconfig", f"[lfs]\nurl = {other.url}/lfs\n")
        ws.do("set_repository", board="WEB", url=f"{host.url}/app.git", development="develop", token=TOKEN)
        with project.run("dev", project.task()) as dev:
            shutil.rmtree(dev.clone.path / ".git/lfs"), (dev.clone.path / "old.png").unlink()
            dev.clone.git("checkout", "old.png"), add_picture(dev)
            with pytest.raises(Refused, match=r"\.lfsconfig") as refusal:
                dev.push_branch()
            assert other.requests == []
            subprocess.run([*shlex.split(refusal.value.hint.partition(": ")[2])[:-1], f"{other.url}/lfs"], check=True)
            with pytest.raises(Unreachable):
                dev.push_branch()
    assert {request.headers.get("authorization") for request in other.requests} == {None}


def test_a_raw_picture_from_before_the_rule_is_refused_until_it_is_committed_anew(project, tmp_path):
    with project.run("dev", ref := project.task()) as dev:
        add_picture(dev, "pushed.png", b"Pushed raw"), dev.push_branch()
        commit = dev.open_pull_request()["commit"]
        add_picture(dev), use_lfs(project)
        with pytest.raises(Conflict, match=r"pushed\.png"):
            project.ws.do("merge_pull_request", ref=ref, commit=commit)
        with pytest.raises(Refused, match=r"logo\.png.*LFS") as refusal:
            dev.push_branch()
        assert "update_branch, then commit_changes with squash=true" in refusal.value.hint
        dev.update_branch(), dev.commit_changes(message="Pictures", squash=True), ship(project, dev)
    fresh = fresh_clone(project.origin, tmp_path / "fresh")
    assert [(fresh.path / name).read_bytes() for name in ("logo.png", "pushed.png")] == [PICTURE, b"Pushed raw"]


def test_a_pointer_goes_only_with_its_own_content(project, tmp_path):
    use_lfs(project)
    with project.run("dev", ref := project.task()) as dev:
        dev.clone.write("logo.png", PICTURE), dev.clone.commit("Add a picture")
        (stored,) = (file for file in (dev.clone.path / ".git/lfs/objects").rglob("*") if file.is_file())
        outside = stored.rename(tmp_path / "outside")
        (dev.clone.path / "logo.png").unlink()  # Git would store it again on looking at it.
        for harm in (lambda: None, lambda: stored.write_bytes(PICTURE[::-1]), lambda: stored.symlink_to(outside)):
            stored.unlink(missing_ok=True), harm()
            with pytest.raises(Refused, match=r"logo\.png.*content"):
                dev.push_branch()
    assert project.tip(f"task/{ref}") == ""


def test_a_stored_secret_is_found_in_a_large_file_too(project):
    use_lfs(project), project.ws.do("add_provider", name="llm", kind="openai", key=TOKEN)
    with project.run("dev", project.task()) as dev:
        add_picture(dev, content=PICTURE + TOKEN.encode())
        with pytest.raises(Refused, match=r"logo\.png holds the stored secret"):
            dev.push_branch()
    assert not (project.origin.path / "lfs/objects").exists() or not any(
        (project.origin.path / "lfs/objects").iterdir()
    )


def test_past_the_limit_a_clone_gets_only_its_tasks_own_large_files(project, monkeypatch):
    monkeypatch.setattr("mustered.code.task_clones.large_files.MOST_BYTES", 20)
    ref = project.task()
    use_lfs(project), project.push_by_hand("develop", "old.png", b"An earlier picture")
    project.push_by_hand(f"task/{ref}", "new.png", b"The task's")
    with project.run("dev", ref) as dev:
        assert (dev.clone.path / "new.png").read_bytes() == b"The task's"
        assert (dev.clone.path / "old.png").read_text().startswith("version https://git-lfs")
        assert "pointers" in dev.note
