import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from mustered.cli import output
from mustered.cli.main import mustered
from tests.support.clone import MUSTERED

TOUR = """
new Login -b Text --label auth --priority high --due 2027-02-01
new Table --parent WEB-1 --skill db
new Form --parent WEB-1 --assignee me --blocked-by WEB-2 --status backlog
edit WEB-1 --title Accounts --label web --remove-label auth
move WEB-3 Todo --before WEB-2
link WEB-2 --related WEB-3
unlink WEB-3 --related WEB-2
claim --as dev
ask WEB-2 Which? --as dev
comment WEB-4 That
list --all --limit 2
show WEB-1
inbox
search accounts
log WEB-1 --agents
why WEB-3
check --fix
member add bo --email bo@example.com --skill qa
member edit bo --role admin --github bo
member show dev
member list
member remove bo
key create dev --name ci
key list
column add Staging --after review
column rename staging Stage
column move stage --before review
column edit stage --skill qa --exempt qa
column remove stage
column list
value set url https://a.example
value get url
value list
value delete url
guidelines edit WEB -b Ship
guidelines show WEB
skill edit design -b Sketch
skill show design
skill list
settings --quiet-period 5
run list --all
board add OPS
board edit OPS --name Operations
board show OPS
board list
board remove OPS
delete WEB-1 --yes
"""


@pytest.mark.parametrize("form", [(), ("--json",)], ids=["text", "json"])
@pytest.mark.parametrize("door", ["local", "server"])
def test_every_command_works_locally_and_through_a_server(ws, door, form, request):
    server = request.getfixturevalue("served") if door == "server" else None
    for line in TOUR.strip().split("\n"):
        command, _, handle = line.partition(" --as ")
        env = {"MUSTERED_URL": server.url, "MUSTERED_TOKEN": server.key(handle or "ana")} if server else {}
        result = ws.cli(*(command if server else line).split(), *form, env=env)
        assert json.loads(result.stdout) if form else result.output or command in ("run list --all",)
    assert (ws.refs(all=True), ws.problems(), ws.git("status", "--porcelain")) == ([], [], "")
    assert "dev: WEB-2 Todo → In progress" in ws.story()


def test_json_items_have_the_documented_keys(ws):
    made = ws.json("new", "Login")
    keys = "ref name path title type status assignee skill parent blocked_by labels priority state description comments"
    assert set(keys.split()) <= set(made)
    assert set(ws.json("comment", "WEB-1", "Hi")["comments"][0]) >= {"author", "created", "body"}
    assert ws.json("show", "WEB-9", code=1) == {
        "error": {
            "code": "not_found",
            "message": "there is no item WEB-9",
            "hint": "find it with: mustered search TEXT",
        }
    }


def test_a_pipe_gets_tabs_and_an_empty_list_exits_0(ws):
    assert ws.cli("list").output == ""
    ws.new("Tab\there", labels=["a", "b"])
    assert ws.cli("list").stdout == "WEB-1\ttodo\tready\tpm\t\tTab here\ta, b\n"


def in_terminal(ws, *args):
    controller, terminal = pty.openpty()
    process = ws.spawn(*args, stdout=terminal, stdin=terminal, env={**os.environ, "COLUMNS": "60", "TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(controller, 4096):
            shown += chunk
    os.close(controller)
    assert (process.communicate()[1], process.returncode) == ("", 0)
    return shown.decode()


def test_a_terminal_gets_a_fitted_table_and_no_escapes_from_users_text(ws):
    ws.new("A long title " * 12, description="\x1b]0;owned\x07")
    header, row = re.sub(r"\x1b\[[\d;]*m", "", in_terminal(ws, "list")).splitlines()
    assert (header.split(), len(row) <= 60, "…" in row) == (["REF", "STATUS", "STATE", "ASSIGNEE", "TITLE"], True, True)
    assert "\x1b]" not in in_terminal(ws, "show", "WEB-1")


@pytest.mark.parametrize(
    ("columns", "lines"),
    [
        (60, ["REF    TITLE                           LABELS", "WEB-1  ログイン画面 fails after login  accessibility"]),
        (44, ["REF    TITLE                   LABELS", "WEB-1  ログイン画面 fails af…  accessibility"]),
        (30, ["REF    TITLE       LABELS", "WEB-1  ログイン …  accessibil…"]),
    ],
)
def test_the_stretching_column_gives_way_first_and_then_the_widest(columns, lines, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    row = ("WEB-1", None, "ログイン画面 fails after login", ["accessibility"])
    output.table(("REF", "EMPTY", "TITLE", "LABELS"), [row], stretch="TITLE")
    assert [line.rstrip() for line in capsys.readouterr().out.splitlines()] == lines


def test_nothing_prompts_without_a_terminal(ws):
    ref = ws.new()
    assert "--yes" in ws.cli("delete", ref, code=1).stderr
    ws.cli("comment", ref, code=2)
    ws.cli("edit", ref, code=2)
    assert "Did you mean" in ws.cli("lsit", code=2).stderr
    assert "mustered move REF done" in ws.cli("close", ref, code=2).stderr


def editor(tmp_path, monkeypatch, code):
    script = tmp_path / "editor.py"
    script.write_text(
        f"import pathlib, sys\nfile = pathlib.Path(sys.argv[1])\ntext = file.read_text()\nfile.write_text({code})"
    )
    monkeypatch.setenv("VISUAL", f"{sys.executable} {script}")


def test_an_item_is_edited_in_the_editor(ws, tmp_path, monkeypatch):
    ref = ws.new("Old", labels=["a"], priority="low")
    editor(tmp_path, monkeypatch, "text.replace('Old', 'Fix: new').replace('[a]', 'a, b').replace(' low', '') + 'Body'")
    in_terminal(ws, "edit", ref)
    item = ws.get(ref)
    assert (item["title"], item["labels"], item["priority"], item["description"]) == (
        "Fix: new",
        ["a", "b"],
        None,
        "Body",
    )


def test_a_template_updates_clash_is_settled_in_the_editor(ws, tmp_path, monkeypatch):
    ws.write("guidelines/.template/WEB.md", "Old\n"), ws.write("guidelines/WEB.md", "Ours\n"), ws.commit()
    editor(tmp_path, monkeypatch, "text.split(chr(10))[1] + ' and theirs'")
    in_terminal(ws, "guidelines", "update", "--json")
    assert ws.do("get_guidelines", scope="WEB")["text"] == "Ours and theirs"


def test_text_from_the_editor_is_kept_when_the_command_fails(ws, tmp_path, monkeypatch):
    editor(tmp_path, monkeypatch, "'An hour of typing'")
    kept = Path(re.search(r"kept in (.+)", ws.cli("comment", "WEB-9", "-e", code=1).stderr)[1])
    assert kept.read_text() == "An hour of typing"
    kept.unlink()


def test_a_description_comes_from_a_file_or_standard_input(ws, tmp_path):
    file = ws.write(tmp_path / "body.md", "\ufeffOne\r\nTwo\r\n")
    assert ws.json("new", "x", "-F", str(file))["description"] == "One\nTwo"
    ws.cli("comment", "WEB-1", "-F", "-", input="Piped")
    assert ws.get("WEB-1")["comments"][0]["body"] == "Piped"


def test_bash_completes_commands_references_and_columns(ws):
    ws.new()

    def completed(*words):
        script = f'eval "$(mustered completion bash)"; COMP_WORDS=(mustered {" ".join(words)}); COMP_CWORD={len(words)}'
        env = {**os.environ, "PATH": f"{Path(MUSTERED).parent}:{os.environ['PATH']}"}
        command = ["bash", "-c", f'{script}; _mustered_completion mustered; echo "${{COMPREPLY[@]}}"']
        return subprocess.run(command, cwd=ws.path, env=env, capture_output=True, text=True).stdout.split()

    assert (completed("mo"), completed("move", "W"), completed("move", "WEB-1", "re")) == (
        ["move"],
        ["WEB-1"],
        ["review"],
    )


def test_login_sends_commands_through_the_server_until_logout(served, tmp_path, monkeypatch, home):
    def run(*args, **options):
        return CliRunner().invoke(mustered, args, catch_exceptions=False, **options)

    monkeypatch.chdir(home)
    assert run("login", served.url, input="tsk_wrong\n").exit_code == 1
    assert "could be read on the way" in run("login", "http://board.example", input="x").stderr
    assert run("login", served.url, input=served.key("qa")).exit_code == 0
    assert json.loads(run("new", "Remote", "--json").stdout)["created_by"] == "qa"
    assert run("new", "x", "--as", "ana").exit_code == 2
    assert next(home.rglob("login.json")).stat().st_mode & 0o077 == 0
    next(home.rglob("login.json")).write_text("")
    assert "login.json is damaged" in run("list").stderr
    run("logout")
    assert "no Mustered workspace" in run("list").stderr


def test_a_token_in_the_environment_makes_local_commands_the_agents(led):
    ref = led.new(skill="db")
    led.drain()
    led.cli("comment", ref, "Done", env={"MUSTERED_TOKEN": led.do("create_key", handle="dev")["key"]})
    assert (led.get(ref)["comments"][0]["author"], led.queued()) == ("dev", [])


def test_the_common_commands_load_no_heavy_module_that_they_do_not_use(ws):
    ws.new()
    ws.do("search", query="thing")  # The first one builds the index of journals.
    heavy = {
        *("anyascii", "asyncio", "click.shell_completion", "croniter", "cryptography", "flask", "github", "httpx"),
        *("litellm", "mcp", "mustered.runs", "playwright", "psutil", "pydantic", "pygit2", "requests", "rich", "ssl"),
        *("tempfile", "urllib.request", "whoosh", "yaml", "mustered.store.state.records"),
    }
    for_writes = {"anyascii", "psutil", "pygit2", "ssl", "tempfile", "yaml", "mustered.store.state.records"}
    allowed = {
        "list": set(),
        "show WEB-1": set(),
        "search thing": {"ssl", "tempfile", "urllib.request", "whoosh"},
        "new Another": for_writes,
        "move WEB-1 done": for_writes,
    }
    for command, needed in allowed.items():
        python = [sys.executable, "-X", "importtime", "-m", "mustered", "-C", ws.path, *command.split()]
        told = subprocess.run(python, capture_output=True, text=True, check=True).stderr
        loaded = set(re.findall(r"\| +([\w.]+)\n", told))
        assert "sqlite3" in loaded
        assert loaded & heavy <= needed, command
