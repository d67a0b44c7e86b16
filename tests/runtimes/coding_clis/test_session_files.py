"""Only a session that the run itself wrote is taken from a CLI's folder."""

import os
from types import SimpleNamespace

from mustered.model.connections import Connection, Preset
from mustered.model.runtimes import Runtime
from mustered.runtimes.coding_clis import confinement, session_files
from tests.support.coroutines import run

IDS = [f"{n:08}-0000-4000-8000-000000000000" for n in range(4)]


def files_of(ws, **options):
    connection = Connection(Runtime.COMMAND, preset=Preset.CLAUDE, **options)
    job = SimpleNamespace(connection=connection, earlier=None, workspace=ws.workspace, run=SimpleNamespace(id="r"))
    run((files := session_files.SessionFiles(job, "projects", "{id}.jsonl")).lay_out())
    return files


def test_the_users_own_sessions_are_left_alone(ws, home, monkeypatch):
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    ws.write(home / f".claude/projects/a/{IDS[0]}.jsonl", "{}\n")
    files = files_of(ws)
    new = ws.write(home / f".claude/projects/b/{IDS[1]}.jsonl", '{"whole": 1}\n{"half')
    assert [files.find(name) for name in (*IDS[:2], "", "*")] == [None, new.resolve(), None, None]
    assert session_files.read(new) == '{"whole": 1}\n'


def test_no_link_or_pipe_in_a_confined_clis_folder_is_read(ws, tmp_path):
    files = files_of(ws, confined=True)
    (folder := confinement.lent_folder(files.job) / "projects").mkdir(parents=True)
    outside = ws.write(tmp_path / f"outside/{IDS[0]}.jsonl", "{}\n")
    (folder / "a").symlink_to(outside.parent), (folder / f"{IDS[1]}.jsonl").symlink_to(outside)
    os.mkfifo(folder / f"{IDS[2]}.jsonl")
    own = ws.write(folder / f"{IDS[3]}.jsonl", "{}\n")
    assert [files.find(name) for name in IDS] == [None, None, None, own.resolve()]
    folder.rename(folder.with_name("aside")), folder.symlink_to(outside.parent)
    assert files.find(IDS[0]) is None
