"""Backing up and restoring. Each machine has a HOME, and so an encryption key, of its own."""

import sqlite3
import stat
import tarfile
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from mustered.store.state import state, vault
from mustered.store.state.records import PROVIDERS
from mustered.tracker.sync.leadership import NotLeader
from tests.support import routines
from tests.support.backups import backup, restore
from tests.support.clone import Clone, eventually
from tests.support.connector import Issuer, hosting_service
from tests.support.home import furnish
from tests.support.hosted import Hosted
from tests.support.project import Project, code_repository
from tests.support.services import call, model_service

KEY = "sk-test-0123456789abcdef"
SCHEDULER = "automation.scheduler"


@pytest.fixture
def on_server(tmp_path, monkeypatch):
    @contextmanager
    def there():
        with monkeypatch.context() as patch:
            patch.setenv("HOME", str(furnish(tmp_path / "server-home")))
            yield Clone(tmp_path / "server-home/board")

    return there


def provider_key(ws):
    with closing(state.connect(ws.workspace)) as db:
        return PROVIDERS.secret(db, "llm")


def test_a_working_team_moves_from_a_laptop_to_a_server(team, on_server):
    laptop, issuer = team.ana, Issuer()
    script = lambda turn: "Done" if turn.number else [call("hosting__status")]  # noqa: E731
    with model_service(script) as model, hosting_service([], issuer) as hosting:
        with Hosted(laptop) as hosted:
            laptop.cli("connector", "add", "hosting", f"{hosting}/mcp", "--oauth", "--agent", "dev")
            browser, key = hosted.http(), hosted.key("bo")
            browser.get(laptop.do("create_signin_link")["url"])
            browser.get(laptop.cli("connector", "authorize", "hosting").stdout.strip(), follow_redirects=True)
            assert "stop it first" in laptop.cli("backup", str(laptop.path.parent), "--move", code=1).stderr
        laptop.do("add_provider", name="llm", kind="openai", url=f"{model.url}/v1", key=KEY)
        laptop.do("connect_agent", handle="dev", runtime="builtin", provider="llm", model="gpt-4o")
        seen = laptop.new("Seen by the laptop's daemon", skill="db")
        (queued,) = (laptop.tick(), laptop.runs("queued"))[1]
        unseen = laptop.new("Neither seen nor pushed", skill="db")
        proposal = laptop.do("create_item", title="An idea", propose=True)["proposal"]
        file, key_file = backup(laptop, "--move"), str(vault.key_file())

        assert stat.S_IMODE(Path(file).stat().st_mode) == 0o600
        with tarfile.open(file) as tar:
            contents = b"".join(tar.extractfile(entry).read() for entry in tar if entry.isfile())
        assert [secret for secret in (KEY, key, Path(key_file).read_text()) if secret.encode() in contents] == []
        with pytest.raises(NotLeader):
            laptop.tick()

        with on_server() as server:
            assert "provider llm, connectors' OAuth tokens" in restore(server, file, code=1)
            assert not server.path.exists()
            assert "It leads" in restore(server, file, "--key-file", key_file)
            assert vault.key_file().read_text() != Path(key_file).read_text()
            assert {
                stat.S_IMODE(f.stat().st_mode)
                for f in server.path.glob(".git/mustered/**/*.[ds][bq]*")
                if "index" not in str(f)
            } == {0o600}
            assert [p["name"] for p in server.do("list_proposals")["items"]] == [proposal]
            with Hosted(server) as hosted:
                runs = server.ended(2)
                (cookie,) = browser.cookies.values()
                for headers in (
                    {"Authorization": f"Bearer {key}"},
                    {"Cookie": f"mustered_{hosted.url.split(':')[2]}={cookie}"},
                ):
                    assert hosted.http().get(f"/api/items/{unseen}", headers=headers).status_code == 200
            assert [(run["ref"], run["status"]) for run in server.runs()] == [
                (seen, "completed"),
                (unseen, "completed"),
            ]
            assert (runs[0]["id"], "All up" in server.transcript(runs[0])) == (queued["id"], True)
            assert KEY in str(model.requests[0].headers)
            assert (server.head, server.git("status", "--porcelain")) == (team.remote.head, "")

    laptop.do("sync")
    with pytest.raises(NotLeader):
        laptop.tick()
    assert (laptop.head, laptop.runs("queued")) == (team.remote.head, [])


def test_a_slot_that_comes_up_during_a_move_fires_once(led, on_server, hourly):
    led.wait(hours=-2)
    routines.add(led, schedule=hourly, timezone="UTC")
    led.do("connect_agent", handle="dev", runtime="mcp")
    led.chore(SCHEDULER)
    led.wait(hours=1)
    led.chore(SCHEDULER)
    routines.answer(led, "The first")
    file = backup(led, "--move")
    with on_server() as server:
        restore(server, file)
        server.chore(SCHEDULER), server.chore(SCHEDULER)
        assert (len(routines.firings(server)), len(server.runs("queued"))) == (2, 1)


def test_a_move_can_be_called_off_also_on_a_protected_branch(team):
    ref = team.ana.new(skill="db")
    team.ana.tick(), team.protect()
    assert "It leads" in restore(team.ana, backup(team.ana, "--move"), "--replace")
    assert team.ana.queued() == [("dev", ref)]


def test_an_older_backup_repeats_nothing_that_the_old_machine_went_on_to_do(team, on_server, hourly):
    laptop = team.ana
    laptop.wait(hours=-1)
    laptop.do("connect_agent", handle="dev", runtime="mcp")
    routines.add(laptop, schedule=hourly, timezone="UTC")
    laptop.chore(SCHEDULER), laptop.do("run_routine", name="digest")
    file = backup(laptop)
    routines.answer(laptop, "Done")
    laptop.wait(hours=1), laptop.chore(SCHEDULER), routines.answer(laptop, "Done again")
    laptop.say(ref := laptop.new(assignee="ana"), "@dev, what do you think?")
    routines.answer(laptop, "I agree"), laptop.tick(flush=True)
    waiting = laptop.new(skill="db")
    laptop.do("sync")
    with on_server() as server:
        assert "does not lead" in restore(server, file)
        laptop.do("sync"), laptop.tick()
        assert "--replace" in restore(server, file, "--take-over", code=1)
        assert "kept in" in restore(server, file, "--take-over", "--replace")
        server.chore(SCHEDULER), server.tick(flush=True)
        assert (server.queued(), server.get(ref)["ref"]) == ([("dev", waiting)], ref)
        assert "cancelled" not in "".join(routines.receipts(server))
    laptop.do("sync")
    with pytest.raises(NotLeader):
        laptop.tick()


def test_unpushed_work_in_a_clone_moves_too(led, on_server, tmp_path):
    origin, person = code_repository(tmp_path, **{".gitignore": "built/\n"})
    led.do("set_repository", board="WEB", url=str(origin.path), development="develop")
    project = Project(led, origin, person)
    with project.run("dev", ref := project.task()) as dev:
        dev.write_file(path="done.py", text="done\n"), dev.commit_changes(message="Work")
        dev.write_file(path="draft.py", text="half\n"), dev.write_file(path="built/big", text="0")
        (dev.clone.path / "link").symlink_to("/etc")
    file = backup(led, "--move")
    with on_server() as server:
        restore(server, file)
        with Project(server, origin, person).run("dev", ref) as dev:
            assert dev.clone.path.is_relative_to(server.path.parent)
            assert (dev.clone.subject, dev.clone.git("status", "-s", "--ignored")) == ("Work", "?? draft.py\n?? link")


def test_a_backup_is_of_one_moment_while_the_state_is_written(led, tmp_path):
    workspace, stop = led.workspace, threading.Event()

    def write():
        with closing(state.connect(workspace)) as db:
            while not stop.wait(0.001):
                db.executescript(
                    "BEGIN; INSERT INTO movements VALUES (random(), ''); "
                    "INSERT INTO seen_actions VALUES ('pair' || random()); COMMIT"
                )

    pairs = "SELECT (SELECT count(*) FROM movements), (SELECT count(*) FROM seen_actions WHERE id GLOB 'pair*')"
    (writer := threading.Thread(target=write)).start()
    try:
        with state.opened(workspace) as db:
            eventually(lambda: db.execute(pairs).fetchone()[0])
        file = backup(led)
    finally:
        stop.set(), writer.join()
    restore(copy := Clone(tmp_path / "copy"), file)
    with closing(sqlite3.connect(state.file(copy.workspace))) as db:
        one, other = db.execute(pairs).fetchone()
    assert one == other > 0


def test_nothing_is_overwritten_or_half_restored(team, tmp_path):
    ana, bo, key = team.ana, team.bo, team.ana.do("create_key")["id"]
    file = backup(ana)
    assert "exists already" in ana.cli("backup", file, code=1).stderr
    assert Path(ana.json("backup", f"{ana.path.parent}/backups/")["file"]).parent.name == "backups"
    assert "git checkout" in ana.cli("backup", str(ana.path), code=1).stderr
    whole = Path(file).read_bytes()
    for damaged in (b"", b"text", whole[:-3], whole[:-8] + b"\0" * 8):
        (tmp_path / "damaged").write_bytes(damaged)
        assert "is damaged" in restore(bo, str(tmp_path / "damaged"), code=1)
    assert "another board" in restore(Clone.init(tmp_path / "other", agents=False), file, "--replace", code=1)
    bo.git("remote", "set-url", "origin", str(tmp_path / "gone.git"))
    assert "--yes" in restore(bo, file, code=1)
    assert "was not restored" in restore(bo, file, "--yes", code=1)
    assert bo.do("list_keys")["items"] == []

    state.file(ana.workspace).write_bytes(b"damaged" * 1000)
    assert "--replace" in restore(ana, file, code=1)
    assert "cannot be read" in restore(ana, file, "--replace", "--take-over")
    assert [found["id"] for found in ana.do("list_keys")["items"]] == [key]


def test_a_changed_or_lost_key_has_a_way_out(led, on_server, tmp_path):
    add = {"name": "llm", "kind": "openai", "key": KEY}
    led.do("add_provider", **add)
    file, old = backup(led), vault.key_file().rename(tmp_path / "old.key")
    assert "cannot be read: provider llm" in led.cli("doctor", code=1).stdout
    assert "provider llm" in led.cli("rekey", "--key-file", "-", input="wrong", code=1).stderr
    led.cli("rekey", "--key-file", str(old)), led.cli("doctor")
    assert provider_key(led) == KEY
    with on_server() as server:
        assert "Enter these secrets again: provider llm" in restore(server, file, "--without-secrets")
        server.do("update_provider", **add), server.cli("doctor")
        assert provider_key(server) == KEY


def test_a_restore_follows_the_remote_branch_that_the_backups_board_did(team, tmp_path):
    ana = team.ana
    ana.git("push", "-qu", "origin", "main:board"), ana.do("sync")
    ana.write("notes.txt", "Untracked"), ana.git("config", "status.showUntrackedFiles", "no")
    assert "Uncommitted changes" in ana.cli("backup", f"{tmp_path}/first/").stderr
    file, ref = backup(ana), ana.new()
    ana.do("sync")
    assert "would push it to main of" in restore(team.bo, file, code=1)
    restore(server := Clone(tmp_path / "server"), file, "--take-over")
    assert (server.refs(), team.remote.git("rev-parse", "board")) == ([ref], server.head)

    team.remote.git("branch", "-D", "board")
    other = Clone(tmp_path / "other")
    assert "the branch board is gone" in restore(other, file, code=1)
    restore(other, file, "--yes")
    assert team.remote.git("rev-parse", "board") == other.head
