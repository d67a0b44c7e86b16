"""Indexes that are deleted or damaged, a damaged state, and a lost encryption key."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from random import Random

import pytest

from mustered.store.disk.sqlite import open_cache
from mustered.store.index import index
from mustered.store.session import DAEMON, Session
from mustered.store.state import state, vault
from mustered.store.state.records import PROVIDERS
from tests.faults.soundness import assert_sound
from tests.support.clone import eventually

PAGE = 4096


def overwrite(file, offset, data):
    with file.open("r+b") as opened:
        opened.seek(offset)
        opened.write(data)


def some_page(file, random):
    return random.randrange(file.stat().st_size // PAGE) * PAGE


DAMAGES = {
    "deleted": lambda file, _: file.unlink(),
    "folder deleted": lambda file, _: shutil.rmtree(file.parent),
    "emptied": lambda file, _: os.truncate(file, 0),
    "truncated": lambda file, random: os.truncate(file, random.randrange(file.stat().st_size)),
    "its end cut off": lambda file, _: os.truncate(file, max(file.stat().st_size - 700, 0)),
    "garbage": lambda file, random: overwrite(file, 0, random.randbytes(file.stat().st_size)),
    "a page of garbage": lambda file, random: overwrite(file, some_page(file, random), random.randbytes(PAGE)),
    "a page of zeros": lambda file, random: overwrite(file, some_page(file, random), bytes(PAGE)),
}


def everything_indexed(ws):
    listed = ws.do("list_items"), ws.get("WEB-1"), ws.do("search", query="needle"), ws.events()
    return *listed, ws.do("list_journals"), bool(ws.do("get_insights"))


def test_a_damaged_index_is_rebuilt_and_a_write_that_meets_it_is_done_once(led):
    led.new("A needle", description="Long enough for a page of its own. " * 300)
    expected, files = everything_indexed(led), sorted(index.folder(led.workspace).glob("*.db"))
    assert [file.name.split(".")[1] for file in files] == ["board", "insights", "receipts", "timeline"]
    random = Random(0)
    for _ in range(int(os.environ.get("DAMAGE_ROUNDS", 1))):
        for name, damage in DAMAGES.items():
            for file in files:
                if not file.exists():  # It went with another that was found damaged.
                    everything_indexed(led)
                damage(file, random)
                assert everything_indexed(led) == expected, (name, file.name)
            damage(files[0], random)
            count = int(led.git("rev-list", "--count", "HEAD"))
            led.say("WEB-1")
            assert int(led.git("rev-list", "--count", "HEAD")) == count + 1
            expected = everything_indexed(led)
    assert_sound(led)


def test_a_running_server_and_an_open_session_outlive_each_damage(served, ws):
    ref, random = ws.new(assignee="dev"), Random(0)
    with served.http("ana") as http, ThreadPoolExecutor() as pool:
        for count, (name, damage) in enumerate(DAMAGES.items(), 1):
            ws.events()
            with Session.open(ws.workspace, DAEMON) as held:
                assert held.view.item(ref)
                for file in index.folder(ws.workspace).glob("*.db"):
                    with suppress(FileNotFoundError, ValueError):  # The server may have dropped it already.
                        damage(file, random)
                posted = pool.submit(http.post, f"/api/items/{ref}/comments", json={"body": f"@qa {name}"})
                wait([posted], 0.2)  # A file that was emptied is laid out anew only once its readers have left.
            assert posted.result().status_code == 201, (name, posted.result().text)
            assert http.get(f"/api/items/{ref}/comments").json()["total"] == count
    eventually(lambda: [len(run["reasons"]) for run in ws.runs() if run["agent"] == "qa"] == [len(DAMAGES)])


@pytest.mark.parametrize("damage", ["deleted", "emptied"])
def test_a_database_that_is_made_anew_shares_no_file_with_those_who_have_the_old_one_open(tmp_path, damage):
    """Whoever opens a new one cuts its shared memory short, which would kill the others with SIGBUS."""
    file = tmp_path / "cache.db"

    def inodes():
        return {each.stat().st_ino for each in tmp_path.glob("cache.db*")}

    with open_cache(file, "CREATE TABLE old (x)"):
        old = inodes()
        DAMAGES[damage](file, None)
        with open_cache(file, "CREATE TABLE new (x)") as db:
            assert [row[0] for row in db.execute("SELECT name FROM sqlite_master")] == ["new"]
            assert (len(old), len(inodes() | old)) == (3, 6)


def test_a_damaged_state_is_named_and_the_board_can_still_be_read(led):
    ref, file = led.new(), state.file(led.workspace)
    overwrite(file, 3 * PAGE, Random(0).randbytes(file.stat().st_size - 3 * PAGE))
    said = led.cli("run", "list", code=1).stderr
    assert "state.db cannot be opened" in said
    assert "restore a backup" in said
    listed = led.cli("list")
    assert (ref in listed.stdout, "warning: " in listed.stderr) == (True, True)


@pytest.mark.parametrize("lose", [os.unlink, lambda file: file.write_text("another")], ids=["deleted", "replaced"])
def test_without_its_encryption_key_the_board_goes_on_and_a_secret_can_be_entered_again(led, lose):
    add = "provider", "add", "main", "--kind", "openai"
    led.cli(*add, input="sk-0123456789abcdef\n")
    key = led.do("create_key", handle="dev")["key"]
    lose(vault.key_file())
    ref = led.new(assignee="dev")
    led.cli("comment", ref, "Keys are not encrypted", env={"MUSTERED_TOKEN": key})
    assert led.queued() == [("dev", ref)]
    with pytest.raises(vault.Undecryptable, match="encryption key has changed") as lost:
        Session.run(led.workspace, DAEMON, lambda session: PROVIDERS.secret(session.state, "main"))
    assert str(vault.key_file()) in lost.value.hint
    led.cli("provider", "edit", "main", input="sk-fedcba9876543210\n")
    assert Session.run(led.workspace, DAEMON, lambda s: PROVIDERS.secret(s.state, "main")) == "sk-fedcba9876543210"


@pytest.mark.parametrize("junk", [b"\0", b"\xff"])
@pytest.mark.parametrize("read", [("get_item", {"ref": "WEB-1"}), ("search", {"query": "needle"})])
def test_junk_inside_a_long_text_has_the_index_rebuilt(ws, junk, read):
    ws.new("A needle", description="Long enough for a page of its own. " * 300)
    expected, file = ws.do(read[0], **read[1]), index.cache_path(ws.workspace, "board")
    file.write_bytes(file.read_bytes().replace(b"of its own", junk * 10))
    assert ws.do(read[0], **read[1]) == expected
