"""What is acknowledged would outlast a power cut, going by the order of the system calls."""

import re
import subprocess
import sys
from contextlib import closing

import pytest

from mustered.store.state import state
from tests.faults.soundness import needs_groups, needs_strace
from tests.support.clone import MUSTERED

pytestmark = needs_strace


IN_A_GROUP = """
import json, pathlib, sys
from mustered import features
from mustered.registry import action
from mustered.store import session, workspace_discovery, write_groups
workspace = workspace_discovery.find(pathlib.Path(sys.argv[2]))
[ask] = (a for a in features.catalog() if a.name == "ask")
call = action.Call(ask, workspace, session.Caller("dev"), {"ref": "WEB-1", "question": "Why?"})
print(json.dumps(write_groups.run(workspace, [(call.caller, call.work)] * 2)[1], indent=1), flush=True)
"""
ONE_PASS = """
import json, pathlib, sys
from mustered.daemon import commit_pass
from mustered.store import workspace_discovery
print(json.dumps({"head": commit_pass.tick(workspace_discovery.find(pathlib.Path(sys.argv[2]))).head}, indent=1))
"""


def calls_of(ws, tmp_path, *command, program=(MUSTERED,)):
    """Those that succeeded before the command printed its answer, each with the paths that it names."""
    trace = ["strace", "-fzy", "-o", tmp_path / "trace", "-e", "trace=/sync|^link|^rename|^mkdir|write"]
    command = [*trace, *program, "-C", ws.path, "--json", *command]
    subprocess.run(command, input=b"sk-0123456789abcdef", check=True, capture_output=True)
    lines = (tmp_path / "trace").read_text().splitlines()
    answer = next(n for n, line in enumerate(lines) if re.match(r'\d+ +write\(1<pipe.*?, "\{\\n', line))
    for name, arguments in re.findall(r"(?m)^\d+ +(\w+)\((.*)", "\n".join(lines[:answer])):
        pattern = r"^\d+<(.*?)>" if "sync" in name or "write" in name else r'"(.*?)"'
        paths = re.findall(pattern, arguments)
        # Git names a pack from inside its own folder.
        yield name, *((ws.workspace.git_dir if re.match(r"(\./)?objects/", p) else ws.path) / p for p in paths)


class Disk:
    """The files whose bytes, and the names whose folders, have changed and not been synced since."""

    def __init__(self):
        self.bytes, self.names = set(), set()

    def see(self, call, path, to=None):
        if "write" in call:
            self.bytes.add(path)
        elif "sync" in call:
            self.bytes.discard(path)
            self.names = {name for name in self.names if name.parent != path}
        elif to:
            self.bytes |= {to / file.relative_to(path) for file in self.bytes if file.is_relative_to(path)}
            self.names.add(to)
        else:
            self.names.add(path)

    def at_risk(self, pattern):
        return sorted(str(path) for path in self.bytes | self.names if re.search(pattern, str(path)))


@pytest.mark.parametrize(
    "program",
    [(MUSTERED,), pytest.param((sys.executable, "-c", IN_A_GROUP), marks=needs_groups)],
    ids=["alone", "in a group"],
)
def test_objects_files_and_the_index_are_synced_before_the_branch_and_that_before_the_answer(either, tmp_path, program):
    ref, disk, checked = either.new(), Disk(), []
    git_dir = either.workspace.git_dir
    objects, checkout = r"/objects/(\w\w(/\w+)?|pack/pack-\w+\.(pack|idx))$", rf"^{either.path}/(boards|\.git/index$)"
    for call, *paths in calls_of(either, tmp_path, "ask", ref, "Why?", "--as", "dev", program=program):
        if paths[-1] == git_dir / "mustered/intent":
            checked.append(disk.at_risk(objects))
        elif re.search(checkout, str(paths[-1])) and call.startswith("rename"):
            assert disk.at_risk(r"/intent$|/main\.lock$") == []
        elif paths[-1] == git_dir / "refs/heads/main":
            checked.append(disk.at_risk(f"{checkout}|/scratch$"))
        disk.see(call, *paths)
    assert checked == [[], []]
    assert disk.at_risk(f"{objects}|{checkout}|git/refs/heads/main$") == []


def test_the_state_and_a_new_encryption_key_are_synced_before_the_answer(led, tmp_path):
    disk, written = Disk(), set()
    command = "provider", "add", "main", "--kind", "openai"
    with closing(state.connect(led.workspace)):  # As a server does. The last to close it would sync it anyway.
        for call, *paths in calls_of(led, tmp_path, *command):
            disk.see(call, *paths)
            written.add(paths[-1].name)
    assert {"state.db-wal", "secret.key"} <= written
    assert disk.at_risk(r"/state\.db(-wal)?$|/secret\.key$") == []


def test_a_pass_of_the_daemon_waits_for_one_sync_of_the_state(led, tmp_path):
    disk = Disk()
    with closing(state.connect(led.workspace)):
        led.new(), led.cli("tick"), led.new()
        calls = [
            call
            for call in calls_of(led, tmp_path, program=(sys.executable, "-c", ONE_PASS))
            if call[-1].name == "state.db-wal"
        ]
    for call in calls:
        disk.see(*call)
    assert (sum("sync" in call[0] for call in calls), disk.bytes) == (1, set())
