"""Writing beside a person's own git work."""

import shutil
import subprocess
import threading

import pytest

from mustered.daemon.watcher import Watcher
from mustered.model.errors import Busy, Conflict, Refused
from mustered.store.git import checkout_updates, publish
from tests.support.clone import MUSTERED, Clone, eventually, git


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(publish, "PATIENCE_SECONDS", 0.05)


def test_one_action_is_one_commit_by_its_actor_with_trailers(ws):
    ref = ws.new("Table", skill="db")
    before = ws.head
    ws.move(ref, "review", by="dev")
    assert ws.git("log", "--format=%an|%cn|%s", f"{before}..") == "Dev|Ana Silva|WEB-1: move to Review, hand to lead"
    assert ws.git("log", "-1", "--format=%(trailers:key=Rule,valueonly)") == "WEB-1 hand to lead"
    assert ws.git("log", "-1", "--format=%(trailers:key=Action-Id,valueonly)")
    assert ws.git("status", "--porcelain") == ""
    assert "mustered: WEB-1: move to Review" in ws.git("reflog", "-1")


def test_an_action_that_changes_nothing_makes_no_commit(ws):
    ref = ws.new("Same")
    head = ws.head
    ws.update(ref, title="Same", status="todo")
    assert ws.head == head


def test_users_text_cannot_forge_a_trailer(ws):
    ws.new("Hi\n\nRun: r1\nAction-Id: forged " + "x" * 100)
    keys = ws.git("log", "-1", "--format=%(trailers:keyonly)").split()
    assert keys == ["Action-Id", "Rule"]


def test_staged_stays_staged_and_untracked_stays_untracked(ws):
    ref = ws.new()
    ws.write("notes.txt", "staged")
    ws.git("add", "notes.txt")
    ws.write("boards/WEB/draft.md", "# Draft")
    ws.replace("README.md", "Mustered", "our")
    ws.update(ref, priority="high")
    assert ws.git("show", "--name-only", "--format=") == ws.get(ref)["path"]
    assert ws.git("status", "--porcelain").split("\n") == [" M README.md", "A  notes.txt", "?? boards/WEB/draft.md"]


def test_uncommitted_edits_to_the_same_file_are_carried_over(ws):
    ref = ws.new("Old", description="One")
    ws.type(ref, title="Staged")
    ws.git("add", "-A")
    ws.type(ref, labels="[typed] # mine")
    ws.update(ref, priority="high", description="Two")
    assert (ws.get(ref)["title"], ws.get(ref)["labels"]) == ("Old", [])
    assert "+title: Staged" in ws.git("diff", "--cached")
    assert "+labels: [typed] # mine" in ws.git("diff")
    assert "priority" not in ws.git("diff", "HEAD", "-U0").replace("@@ priority", "")
    assert ws.file(ref).read_text().endswith("\nTwo\n")


def test_an_uncommitted_edit_to_the_same_field_refuses_the_action_and_names_the_file(ws):
    ref = ws.new()
    ws.type(ref, priority="low")
    head, typed = ws.head, ws.file(ref).read_bytes()
    with pytest.raises(Conflict, match=f"{ws.get(ref)['path']} has an uncommitted change to priority"):
        ws.update(ref, priority="high")
    assert (ws.head, ws.file(ref).read_bytes(), ws.get(ref)["priority"]) == (head, typed, None)
    assert not (ws.path / ".git/index.lock").exists()
    ws.commit()


def test_an_item_with_uncommitted_edits_is_not_deleted(ws):
    ref = ws.new()
    ws.type(ref, title="Precious")
    with pytest.raises(Conflict):
        ws.do("delete_item", ref=ref)
    assert "Precious" in ws.file(ref).read_text()


@pytest.mark.parametrize("operation", ["merge", "rebase"])
def test_a_merge_or_rebase_in_progress_refuses_a_write(ws, impatient, operation):
    ws.git("switch", "-qc", "other")
    ws.write("x.txt", "a")
    ws.commit()
    ws.git("switch", "-q", "main")
    ws.write("x.txt", "b")
    ws.commit()
    assert ws.git(operation, "other", check=False).returncode
    with pytest.raises(Busy, match=f"git {operation} is in progress"):
        ws.new()
    ws.git(operation, "--abort")
    assert ws.refs() == []
    assert ws.new()


def test_someone_elses_lock_is_respected(ws, impatient):
    lock = ws.write(".git/index.lock", "theirs")
    with pytest.raises(Busy, match=r"index\.lock"):
        ws.new()
    assert lock.read_text() == "theirs"


def test_on_a_side_branch_writes_go_there_and_no_rule_applies_until_it_is_merged(led):
    main = led.head
    led.git("switch", "-qc", "idea")
    ref = led.new()
    assert (led.get(ref)["assignee"], led.git("rev-parse", "main")) == (None, main)
    assert led.queued() == []
    led.git("switch", "-q", "main")
    assert led.new("Meanwhile") == "WEB-2"
    led.git("merge", "-q", "--no-edit", "idea")
    led.tick()
    assert led.get(ref)["assignee"] == "pm"


def test_a_detached_head_can_be_read_but_not_written(ws):
    ws.new()
    ws.new()
    ws.git("switch", "-q", "--detach", "HEAD~1")
    assert ws.refs() == ["WEB-1"]
    with pytest.raises(Refused, match="no branch"):
        ws.new()


def test_rules_still_apply_after_the_branch_is_renamed(ws):
    ws.git("branch", "-m", "trunk")
    assert ws.get(ws.new())["assignee"] == "pm"


@pytest.mark.parametrize(
    "setup",
    [
        ["update-index", "--split-index"],
        ["sparse-checkout", "set", "--sparse-index", "skills"],
        ["update-index", "--index-version=4"],
        ["gc", "--quiet"],
    ],
    ids=lambda setup: setup[1],
)
def test_unusual_indexes_and_packed_refs_stay_clean(ws, setup):
    ref = ws.new()
    ws.git(*setup)
    ws.update(ref, priority="low")
    ws.say(ref)
    assert ws.git("status", "--porcelain") == ""
    ws.git("fsck", "--strict")


def test_line_end_filters_apply_to_the_checkout(ws, tmp_path):
    ref = ws.new()
    windows = ws.clone(tmp_path / "windows", "-c", "core.autocrlf=true")
    windows.update(ref, priority="low")
    assert b"priority: low\r\n" in windows.file(ref).read_bytes()
    assert b"\r\n" in windows.file(windows.new()).read_bytes()
    assert "\r" not in windows.git("show", f"HEAD:{windows.get(ref)['path']}")
    assert windows.git("status", "--porcelain") == ""


def test_a_command_inside_a_git_hook_touches_the_right_repository_and_index(ws, tmp_path):
    code = tmp_path / "code"
    git(tmp_path, "init", "-q", "code")
    hook = code / ".git/hooks/pre-commit"
    hook.write_text(f'#!/bin/sh\nGIT_DIR="{code}/.git" "{MUSTERED}" -C "{ws.path}" new "From a hook"\n')
    hook.chmod(0o755)
    (code / "a.txt").write_text("a")
    git(code, "add", "a.txt")
    git(code, "commit", "-qam", "Code")
    assert (git(code, "ls-files"), git(code, "status", "--porcelain")) == ("a.txt", "")
    assert (ws.get("WEB-1")["title"], ws.git("status", "--porcelain")) == ("From a hook", "")


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen: install openssh-client")
def test_commits_are_signed_where_git_is_set_to(ws, tmp_path):
    key = tmp_path / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    signers = ws.write(tmp_path / "signers", f"ana@example.com {key.with_suffix('.pub').read_text()}")
    settings = {
        "gpg.format": "ssh",
        "user.signingkey": key,
        "gpg.ssh.allowedSignersFile": signers,
        "commit.gpgsign": "on",
    }
    for name, value in settings.items():
        ws.git("config", name, str(value))
    ws.new("Signed", by="pm")
    assert ws.git("log", "-1", "--format=%G? %an") == "G PM"


def test_without_user_email_the_message_names_cause_and_fix(ws, home):
    (home / ".gitconfig").write_text("")
    said = ws.cli("new", "x", code=1).stderr
    assert "git has no user.email" in said
    assert "git config --global user.email" in said
    ws.cli("new", "x", "--as", "ana")
    assert ws.refs() == ["WEB-1"]


def test_a_repository_format_that_libgit2_cannot_open_is_named(tmp_path):
    git(tmp_path, "init", "-q", "--object-format=sha256", "new")
    said = Clone(tmp_path / "new").cli("init", code=1).stderr
    assert "sha256" in said
    assert "hint: keep the board in a repository of its own" in said


def test_a_commit_made_from_a_stale_index_does_not_undo_an_action(ws, tmp_path):
    ref = ws.new()
    stale = shutil.copy(ws.path / ".git/index", tmp_path / "stale")
    ws.update(ref, priority="high")
    ws.say(ref)
    shutil.copy(stale, ws.path / ".git/index")
    ws.write("mine.txt", "x")
    ws.git("add", "mine.txt")
    ws.git("commit", "-qm", "Stalled")
    ws.tick()
    assert (ws.get(ref)["priority"], ws.get(ref)["comment_count"]) == ("high", 1)
    assert ws.git("status", "--porcelain") == ""


def test_a_deliberate_revert_stays(ws):
    ref = ws.new()
    ws.update(ref, priority="high")
    ws.git("revert", "--no-edit", "HEAD")
    ws.tick()
    assert ws.get(ref)["priority"] is None


def test_no_write_is_lost_beside_a_persons_commit_loop(ws):
    ref, stop, committed = ws.new(), threading.Event(), []

    def person():
        while not stop.is_set():
            name = f"note-{len(committed)}.txt"
            ws.write(name, "x")
            if (
                not ws.git("add", name, check=False).returncode
                and not ws.git("commit", "-qm", name, check=False).returncode
            ):
                committed.append(name)
            stop.wait(0.03)

    thread = threading.Thread(target=person)
    thread.start()
    try:
        for n in range(40):
            ws.say(ref, f"Comment {n}")
            # Writes without a pause can keep the index locked whenever the person tries.
            eventually(lambda wanted=n // 10: len(committed) >= wanted)
    finally:
        stop.set()
        thread.join()
    ws.tick()
    assert [comment["body"] for comment in ws.get(ref)["comments"]] == [f"Comment {n}" for n in range(40)]
    assert set(committed) <= set(ws.git("ls-tree", "--name-only", "HEAD").split())


def test_the_state_is_private_to_its_owner(ws):
    ws.do("create_key")
    assert (ws.path / ".git/mustered/state.db").stat().st_mode & 0o777 == 0o600


def test_a_file_saved_in_the_middle_of_a_write_keeps_both_changes(ws, monkeypatch):
    ref, prepare = ws.new(description="One"), checkout_updates.prepare
    file = ws.file(ref)
    monkeypatch.setattr(
        checkout_updates, "prepare", lambda *args: (prepare(*args), ws.replace(file, "One", "Autosaved"))
    )
    ws.update(ref, priority="high")
    assert ("priority: high" in file.read_text(), "Autosaved" in file.read_text()) == (True, True)


def test_a_revert_stays_even_if_the_old_value_is_typed_again(ws):
    ref = ws.new()
    ws.update(ref, priority="high")
    ws.git("revert", "--no-edit", "HEAD")
    ws.type(ref, priority="high")
    ws.tick()
    assert ws.get(ref)["priority"] is None


def test_watching_fails_no_commit_of_a_person_who_commits_in_a_loop(served, ws):
    ref = ws.new()
    for n in range(30):
        ws.hand_edit(ref, title=f"Title {n}")
    assert served.http("pm").post("/api/work").json()["item"]["title"] == "Title 29"


def test_the_daemon_holds_its_own_commit_back_right_after_a_persons(led):
    watcher = Watcher(led.workspace)
    watcher.catch_up()
    led.write("boards/WEB/idea.md", "# Idea")
    head = led.commit()
    watcher.catch_up()
    assert led.head == head
    eventually(lambda: watcher.catch_up() or led.refs())


def test_a_file_renamed_in_letter_case_alone_arrives_where_both_names_are_one_file(team):
    ana, bo = team.ana, team.bo
    ana.write("Notes.txt", "old"), ana.commit(), team.sync()
    ana.git("mv", "Notes.txt", "notes.txt"), ana.write("notes.txt", "new"), ana.commit()
    if not (bo.path / "notes.txt").exists():
        (bo.path / "notes.txt").hardlink_to(bo.path / "Notes.txt")  # As on a Mac.
    team.sync()
    assert (bo.path / "notes.txt").read_text() == "new"
