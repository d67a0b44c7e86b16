"""Transcripts for a run that is under way, written as a runtime would."""

import json
from contextlib import closing
from datetime import timedelta

from mustered.model.times import instant
from mustered.runs.job import Job
from mustered.runtimes.call_reports import edit_between
from mustered.store.disk.sqlite import atomic
from mustered.store.state import calls, runs, state
from mustered.store.state.calls import Entry
from mustered.store.state.runs import Said
from mustered.store.state.secret_mask import Mask

_BEFORE = """def sign_in(email, password):
    user = users.find(email)
    if user and user.password == password:
        return sessions.start(user)
    raise WrongPassword()
"""
_AFTER = """def sign_in(email, password):
    user = users.find(email.strip().lower())
    if user and hashes.verify(password, user.password_hash):
        attempts.clear(user)
        return sessions.start(user)
    raise WrongPassword()
"""
_FAILURE = """\
..F.                                                     [100%]
=========================== FAILURES ===========================
_________________ test_an_address_ignores_case _________________

    def test_an_address_ignores_case(ana):
>       assert sign_in("Ana@Example.com", "<b>secret</b>")
E       app.auth.WrongPassword

1 failed, 3 passed in 4.21s"""


def under_way(ws):
    """dev's run on a new item."""
    ws.do("connect_agent", handle="dev", runtime="mcp"), ws.do("update_settings", quiet_period=0)
    ws.new(skill="backend"), ws.work("dev")
    return ws.runs("running")[0]


def job_of(ws, db, run, *secrets):
    """With only what it takes to write a transcript."""
    unused = dict.fromkeys(Job.__dataclass_fields__.keys() - {"unsaved", "is_renewal"})
    return Job(
        **unused | {"run": runs.get(db, run["id"]), "workspace": ws.workspace, "db": db, "mask": Mask(db, secrets)}
    )


def call(tool, call_id="1", /, **arguments):
    return Entry(Said.TOOL_CALL, f"{tool} {json.dumps(arguments)}", call_id)


def result(text="", call_id="1", **facts):
    return Entry(Said.TOOL_RESULT, text, call_id, **facts)


def write(workspace, run_id, *entries):
    """A number among them is so many seconds that pass. The last entry is written now."""
    now = workspace.clock() - timedelta(seconds=sum(each for each in entries if isinstance(each, int)))
    with closing(state.connect(workspace)) as db, atomic(db):
        for entry in entries:
            if isinstance(entry, int):
                now += timedelta(seconds=entry)
            else:
                calls.keep(db, run_id, instant(now), entry)


def many(count):
    """Steps of the usual kinds, each with its number in its title."""
    for n in range(1, count + 1):
        if n % 10 == 3:
            yield from (call("Bash", command=f"pytest -k case_{n}"), result(f"Exit code 1\n{_FAILURE}", failed=True))
        elif n % 10 == 5:
            edit = edit_between(f"app/part_{n % 40}.py", _BEFORE, _AFTER)
            yield from (call("Edit", file_path=edit.path, new_string=_AFTER), result("Edited", edits=(edit,)))
        else:
            yield from (call("Read", file_path=f"app/file_{n}.py"), result(_BEFORE * 20))
        if n % 8 == 1:
            yield Entry(Said.MESSAGE, f"That was step {n}. The check in `sign_in` is **not** enough, so I go on.")


def story(picture):
    """Every kind of row, up to a step that is still running."""
    auth, readme = edit_between("app/auth.py", _BEFORE, _AFTER), edit_between("README.md", "# App\n", "# App\n\nHi\n")
    return [
        Entry(Said.BRIEFING, "# You are dev\n\nBuild **the sign-in**.\n\n- Passwords are hashed"),
        Entry(Said.NOTE, "It runs on the worker builder."),
        Entry(Said.MESSAGE, "I'll start with how sign-in works today, and what the tests expect of it."),
        *(call("get_item", ref="WEB-1"), result('{"ref":"WEB-1","title":"Sign in","labels":["accounts","api"]}')),
        *(call("Read", "a", file_path="app/auth.py"), call("Grep", "b", pattern="password", path="tests")),
        *(result("tests/test_auth.py:12: def test_a_wrong_password():", "b"), result(_BEFORE, "a")),
        *(call("Read", file_path="app/hashing.py"), result("File does not exist.", failed=True)),
        *(call("Bash", command="pytest"), 4, result(f"Exit code 1\n{_FAILURE}", failed=True)),
        Entry(
            Said.MESSAGE,
            "Two things are wrong in `sign_in`:\n\n1. It compares the password as **plain text**.\n"
            "2. It looks the address up as it was typed, so `Ana@Example.com` finds nobody.",
        ),
        *(call("Edit", file_path=auth.path), result("Edited", edits=(auth,))),
        Entry(Said.STEERING, "ana commented on WEB-1:\n\nPlease say in the README how passwords are stored."),
        *(call("Edit", file_path=readme.path), result("Edited", edits=(readme,))),
        *(call("Bash", command="pytest -q tests/test_auth.py"), 72, result("4 passed in 71.80s")),
        *(call("sentry__find_issues", query="WrongPassword", days=7), 1, result('{"issues":[{"id":7,"count":212}]}')),
        *(
            call("browser_open", url="http://localhost:8000/sign-in"),
            2,
            result('{"url":"/sign-in"}\nheading "Sign in"'),
        ),
        *(call("browser_screenshot"), result("(image)", pictures=(picture,))),
        Entry(Said.OUTPUT, "warning: the lock file is out of date"),
        *(call("commit_changes", message="Hash passwords, and ignore case in addresses"), result("Committed 4c1d9e2")),
        *(call("Bash", command="ruff check . && mypy app && pytest -q --cov app --cov-report term-missing"), 12),
    ]
