"""The tests' own copies of Claude Code and Codex. They get an empty home, a made-up key and a scripted model."""

import os
import socket
import sqlite3
from contextlib import closing
from ipaddress import ip_address
from pathlib import Path

import pytest

from mustered.machines.network import proxy
from mustered.runtimes.coding_clis import vendors

_PACKAGES = Path(__file__).parents[2] / ".venv-clis/node_modules"
_PROGRAMS = {"claude": "@anthropic-ai/claude-code-*/claude", "codex": "@openai/codex-*/vendor/*/bin/codex"}
_NAMES = {"claude": "Claude Code", "codex": "Codex"}
_CLAUDES_VARIABLES = {
    "ANTHROPIC_API_KEY": "sk-ant-made-up-0123456789",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_MAX_RETRIES": "2",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
}
_CODEX_CONFIG = """\
model = "gpt-5.4"
model_provider = "scripted"
check_for_update_on_startup = false
analytics = {{enabled = false}}
features = {{plugins = false, apps = false, shell_snapshot = false}}

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "CODEX_API_KEY"
request_max_retries = 0
stream_max_retries = 0
"""


def program(kind):
    found = sorted(_PACKAGES.glob(_PROGRAMS[kind]))
    if not found:
        pytest.skip(f"needs {_NAMES[kind]}: install Node.js with npm, and run `make peers`")
    return str(found[0])


def furnish(kind, home, url, monkeypatch):
    """Points the CLI at the model, and returns the variables that it has to be passed."""
    for name in list(os.environ):
        if name.startswith(tuple(start for vendor in vendors.ALL for start in vendor.keys)):
            monkeypatch.delenv(name)
    if kind == "codex":
        (home / ".codex").mkdir(parents=True, exist_ok=True)
        (home / ".codex/config.toml").write_text(_CODEX_CONFIG.format(url=url))
    variables = {"CODEX_API_KEY": "sk-made-up-0123456789"}
    variables = _CLAUDES_VARIABLES | {"ANTHROPIC_BASE_URL": url} if kind == "claude" else variables
    # Should it want any other host after all, the model's server refuses that, and so does the sandbox's proxy.
    variables = variables | {"HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1"}
    monkeypatch.setattr(proxy, "resolve", _only_loopback)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return variables


def _only_loopback(host):
    if host != "127.0.0.1":
        raise socket.gaierror(host)
    return [ip_address(host)]


def files_holding(folder, text):
    """Of a database, only its rows count."""

    def content(file):
        if file.suffix != ".sqlite":
            return file.read_text(errors="replace")
        with closing(sqlite3.connect(file)) as db:
            return "".join(db.iterdump())

    files = [file for file in folder.rglob("*") if file.is_file() and ".sqlite-" not in file.name]
    return [file for file in files if text in content(file)]


def connect(ws, kind, variables, *arguments, agent="dev", confined=False, **options):
    options |= {"preset": kind, "env": list(variables), "unconfined": not confined, "yes": True}
    ws.do("connect_agent", handle=agent, runtime="command", command=[program(kind), *arguments], **options)
