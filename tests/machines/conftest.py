import json
import os
import sys
from pathlib import Path

import psutil
import pytest

from mustered.machines import run_cleanup
from mustered.machines.browser import chromium, tabs
from tests.support.sandboxes import on_path

ENGINE = """
import argparse, csv, json, os, pathlib, shutil, sys
log, verb, *words = sys.argv[1:]
def note(value):
    with open(log, "a") as file:
        print(json.dumps(value), file=file)
if verb == "info":
    sys.exit(print(os.environ["ENGINE_INFO"]))
if verb != "run":
    note([verb, *words])
    sys.exit("No such image" if words[-1] == "absent" else 0)
parser = argparse.ArgumentParser(allow_abbrev=False)
for flag in "rm interactive init read-only".split():
    parser.add_argument(f"--{flag}", action="store_true")
for option in "pull network cap-drop pids-limit memory oom-score-adj user userns http-proxy cidfile".split():
    parser.add_argument(f"--{option}")
parser.add_argument("--workdir"), parser.add_argument("--entrypoint"), parser.add_argument("--log-driver")
for option in "security-opt tmpfs mount env".split():
    parser.add_argument(f"--{option}", action="append", default=[])
parser.add_argument("image"), parser.add_argument("command", nargs=argparse.REMAINDER)
run = parser.parse_args(words)
note(vars(run))
for mount in csv.reader(run.mount):
    if any(pathlib.Path(each.removeprefix("source=")).is_socket() for each in mount if each.startswith("source=")):
        sys.exit("Error: statfs: operation not supported")
if os.environ.get("ENGINE_FAULT"):
    sys.exit(os.environ["ENGINE_FAULT"])
if run.cidfile:
    pathlib.Path(run.cidfile).write_text("c0ffee")
os.chdir(run.workdir or "/")
given = dict(each.split("=", 1) if "=" in each else (each, os.environ[each]) for each in run.env)
command = [word.replace("/tmp/command", f"{log}.sh") for word in run.command]  # It has no /tmp of its own.
command = [f"{os.environ['ENGINE_TMP']}/{word[5:]}" if word.endswith(".sock") else word for word in command]
if command[0] == "python3":  # The way out needs a loopback of its own, and leaves processes for the container to end.
    command = [sys.executable if word == "python3" else word for word in command]
    command = [shutil.which("bwrap"), *"--dev-bind / / --unshare-net --unshare-pid --as-pid-1".split(), *command]
os.execvpe(command[0], command, {"PATH": os.defpath, **given})
"""


@pytest.fixture
def installed(monkeypatch, led):
    """Agents have a Chromium."""
    cache = "Library/Caches" if psutil.MACOS else ".cache"
    fetched = Path(os.environ["TEST_USERS_HOME"], cache, "ms-playwright")
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", os.environ.get("PLAYWRIGHT_BROWSERS_PATH", str(fetched)))
    if not chromium.find():
        pytest.skip("needs Chromium: install it, or run `.venv/bin/playwright install --with-deps chromium`")
    yield
    tabs.stop(led.workspace)


@pytest.fixture
def info():
    """What the engine says of itself."""
    return {}


@pytest.fixture
def calls(led, tmp_path, monkeypatch, engine, info, stack):
    """Puts a stand-in for Podman or Docker on PATH, and returns a function that lists what it was asked."""
    monkeypatch.setenv("ENGINE_TMP", str(stack.enter_context(run_cleanup.scratch())))
    monkeypatch.setenv("ENGINE_INFO", json.dumps(info))
    log = tmp_path / "calls"
    on_path(
        monkeypatch, tmp_path / "bin" / engine, f'exec {sys.executable} -S {led.write("../e.py", ENGINE)} {log} "$@"'
    )
    led.do("set_sandbox", engine=engine)
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]
