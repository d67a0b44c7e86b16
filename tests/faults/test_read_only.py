"""A workspace that cannot be written, on a read-only mount or for want of permission, each in a namespace."""

import asyncio
import ctypes
import json
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from mustered.model.errors import MusteredError
from mustered.server.live import Live
from mustered.store.session import Caller
from mustered.store.state import state
from tests.faults.namespaces import run_apart
from tests.support.clone import Clone, git
from tests.support.features import ACTIONS

_READS = [
    ["list"],
    ["show", "WEB-1"],
    ["search", "zebra"],
    ["log"],
    ["why", "WEB-1"],
    ["check"],
    ["inbox"],
    ["member", "list"],
    ["run", "list"],
    ["list", "--at", "HEAD~1"],
]


def test_reads_work_and_writes_say_why_they_fail(led, tmp_path):
    led.do("connect_agent", handle="dev", runtime="mcp")
    led.new("A zebra", assignee="dev"), led.say("WEB-1"), led.tick()
    run_apart(__file__, "--mount", led.path)


def mount(*args):
    subprocess.run(["mount", *map(str, args)], check=True)


def drop_privileges():
    """The namespace's root could write anywhere."""
    assert ctypes.CDLL(None).prctl(28, 0b11, 0, 0, 0) == 0  # PR_SET_SECUREBITS: a program gains nothing by being root.
    assert ctypes.CDLL(None).capset((ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()) == 0


def answers(ws, reads=_READS):
    return [ws.json(*read) for read in reads]


def check(ws, expected, cause):
    assert answers(ws, _READS[: len(expected)]) == expected
    assert "A zebra" in ws.cli("export", "json").stdout
    ws.cli("insights"), ws.cli("report")
    for write in (["new", "More"], ["pause"], ["key", "create"], ["tick"], ["sync", "--yes"], ["serve", "--port", "0"]):
        error = ws.json(*write, code=1)["error"]
        assert error["message"].startswith("the workspace is read-only") and cause in error["message"], (write, error)


def failed_reads(ws):
    """Of all that need no argument. Some have nothing to read, such as a repository."""
    for action in ACTIONS.values():
        if action.method == "GET" and all(each.default is not each.empty for each in action.parameters):
            try:
                ws.do(action.name)
            except MusteredError as error:
                yield action.name, error


async def read_over_mcp(ws):
    async with Live(ws.workspace) as live:
        return (await live.toolbox(Caller("dev")).call("get_item", {"ref": "WEB-1"})).structured_content


def main(ws):
    git(ws.path, "remote", "add", "origin", "../nowhere.git")
    ws.do("add_operator", handle="ana")
    stale = shutil.copytree(ws.workspace.private, ws.path.parent / "stale")
    ws.update("WEB-1", priority="high")
    expected, private, mounted = answers(ws), ws.workspace.private, "is on a read-only file system"
    for index in private.glob("index-*"):
        shutil.rmtree(index), shutil.copytree(stale / index.name, index)
    fresh = ws.clone(ws.path.parent / "fresh")
    code = ws.path.parent / "code"
    git(code.parent, "init", "-q", code), git(code, "commit", "-qm", "Code", "--allow-empty")
    git(code, "fetch", "-q", ws.path, "main:refs/remotes/origin/mustered")

    for folder in (ws.path, fresh.path, code):
        mount("--bind", "-o", "ro", folder, folder)
    check(ws, expected, mounted)
    assert Path(ws.json("backup", f"{ws.path.parent}/backups/")["file"]).is_file()
    assert not (failed := [name for name, error in failed_reads(ws) if error.code == "disk_failed"]), failed
    assert answers(fresh, _READS[:1]) == answers(Clone(code), _READS[:1]) == expected[:1]
    assert asyncio.run(read_over_mcp(ws))["title"] == "A zebra"
    subprocess.run(["umount", ws.path], check=True)

    with closing(state.connect(ws.workspace)):  # As while its server runs.
        drop_privileges()
        try:
            subprocess.run(["chmod", "-R", "a-w", ws.path / ".git/objects"], check=True)
            assert "lacks a permission" in ws.json("new", "More", code=1)["error"]["message"]
            subprocess.run(["chmod", "-R", "a-w", ws.path, Path.home()], check=True)
            check(ws, expected, "cannot be written by this user")
            state.file(ws.workspace).chmod(0)
            out, err = ws.spawn("list", "--json").communicate()
            assert json.loads(out) == expected[0], err
            assert "cannot read" in ws.spawn("run", "list").communicate()[1]
        finally:
            subprocess.run(["chmod", "-R", "u+rw", ws.path, Path.home()], check=True)


if __name__ == "__main__":
    main(Clone(sys.argv[1]))
