import base64
import json
import random
from contextlib import closing

import pytest

from mustered import features
from mustered.model.errors import Forbidden, NotFound
from mustered.model.steps import Edit
from mustered.runs.steps import phrases, rows
from mustered.runs.steps.tool_texts import Call
from mustered.store.disk import sqlite
from mustered.store.session import Caller, Session
from mustered.store.state import calls, runs, state
from mustered.store.state.calls import Entry
from mustered.store.state.runs import Said
from tests.support.browser import PIXEL
from tests.support.transcripts import call, job_of, many, result, story, under_way, write

SECRET = "hunter2-0123456789"
NOT_FOUND = '{"error":{"code":"not_found","message":"there is no item WEB-9","hint":"search for it"}}'


@pytest.fixture
def run(led):
    return under_way(led)


def test_each_call_is_one_row_in_plain_words_that_unfolds_to_text(led, run):
    cases = {
        "Read a.json": (call("read_file", path="a.json"), '{"lines":2}\n{"a":\n1}', [("", '{"a":\n1}')]),
        "Read b.json": (call("Read", file_path="b.json"), '{"error":{"message":"x"}}', None),
        "Read c.py": (call("shell", command="sed -n '1,80p' c.py"), "c", [("", "sed -n '1,80p' c.py"), ("", "c")]),
        "pytest, exit 1": (
            call("run_command", command="pytest"),
            '{"status":1}\n1%\r100%\nF',
            [("", "pytest"), ("", "100%\nF")],
        ),
        "Ran make": (call("run_command", command="make"), '{"status":0,"output":"a\\n\\u001b[1mb"}', None),
        "sleep 999: It was stopped.": (call("run_command", command="sleep 999"), '{"note":"It was stopped."}', None),
        "Ran cat log | head": (call("Bash", command="cat log | head"), "Exit code 7\nIt says", None),
        "Searched for TODO in app": (call("search_files", pattern="TODO", path="app"), '{"entries":["a","b"]}', None),
        "Commented on WEB-1: Done. Next?": (
            call("use_tool", name="mcp__mustered__comment", arguments='{"ref": "WEB-1", "body": "Done.\\nNext?"}'),
            "Commented",
            [("body", "Done.\nNext?"), ("arguments", "ref: WEB-1"), ("result", "Commented")],
        ),
        "Used find issues (sentry): Crash": (
            call("mcp__sentry__find_issues", days=7, query="Crash"),
            '{\n  "issues": [{"id": 7, "trace": "a\\nb"}]\n}',
            [("arguments", "days: 7\nquery: Crash"), ("result", "issues:\n  - id: 7\n    trace:\n      a\n      b")],
        ),
        "Used get item": (call("get_item"), "", []),
    }
    write(led.workspace, run["id"], *(entry for made, text, _ in cases.values() for entry in (made, result(text))))
    assert led.steps(run) == list(cases)
    outcomes = {step["title"]: step["outcome"] for step in led.do("list_steps", id="WEB-1")["items"]}
    assert [title for title in cases if outcomes[title] == "failed"] == ["pytest, exit 1", "sleep 999: It was stopped."]
    expected = {title: parts for title, (_, _, parts) in cases.items() if parts is not None}
    assert {title: led.unfolded(run, title) for title in expected} == expected
    assert [led.unfolded(run, title)[-1][1] for title in ("Read b.json", "Ran make", "Ran cat log | head")] == [
        '{"error":{"message":"x"}}',
        "a\nb",
        "Exit code 7\nIt says",
    ]


def test_each_of_mustereds_tools_has_words_of_its_own():
    def verb(action):
        return phrases.of(Call(action.name, {each.name: "x" for each in action.parameters})).verb

    assert [action.name for action in features.catalog() if action.is_tool and verb(action) == "use"] == []


def test_results_find_their_calls_in_any_order_and_a_call_runs_until_its_result_or_the_runs_end(led, run):
    made = [call("get_item", "a", ref="WEB-9"), call("Bash", "b", command="make"), call("Read", "c", file_path="c")]
    write(led.workspace, run["id"], *made, 2, result("C", "c"), result(NOT_FOUND, "a", failed=True))
    assert led.steps(run) == ["Could not read WEB-9: there is no item WEB-9", "Running make", "Read c"]
    assert led.unfolded(run, led.steps(run)[0]) == [("result", "there is no item WEB-9\nHint: search for it")]
    last = Session.run(led.workspace, Caller("ana"), lambda s: rows.last_steps(s, runs.find(s.state)))[run["id"]]
    assert (last.title, last.seconds) == ("Read c", 2)
    led.do("cancel_run", id=run["id"])
    assert led.steps(run)[1] == "Running make, cut off"
    with pytest.raises(NotFound):
        led.do("get_step", id=run["id"], step=4)
    with pytest.raises(Forbidden):
        led.do("get_step", id=run["id"], step=1, by="dev")


def test_a_secret_stays_masked_where_a_colour_splits_it_and_a_long_call_keeps_its_title(led, run):
    split = f"{SECRET[:5]}\x1b[0m{SECRET[5:9]}\0{SECRET[9:]}"
    with closing(state.connect(led.workspace)) as db:
        job = job_of(led, db, run, SECRET)
        job.record(Said.OUTPUT, split), job.record_call("1", "Bash", {"command": split})
        job.enter(result(split, edits=(Edit.of(split, f"+{split}\n"),)))
        job.record_call("2", "Write", {"content": "x\n" * runs.LINE_CHARS, "file_path": "big.txt"})
        stored = "".join(db.iterdump())
    assert (SECRET[9:] in stored, led.steps(run, "output")) == (False, ["[secret]"])
    assert led.steps(run) == ["Ran [secret] +1", "Writing big.txt"]
    assert led.unfolded(run, "Writing big.txt")[-1] == ("", "Only the first 64,000 characters were kept.")


def test_any_lines_give_rows_of_one_line_and_text_without_escapes(led, run):
    pieces = [*'{}[]":, \n\r\\', "\x1b[31m", "\\u001b[1m", "\\ud800", "null", "1e999", "Exit code 1\n", "[" * 300]
    pieces += ['{"error":{"message":', '{"status":', '{"name":"Bash","arguments":', '{"command":', '{"text":', '"x"']
    tools, chance = ["Bash", "run_command", "use_tool", "edit", "titled", "comment", ""], random.Random(1)

    def junk():
        return "".join(chance.choices(pieces, k=chance.randrange(6))) + "}" * chance.randrange(3)

    for _ in range(60):
        made = Entry(Said.TOOL_CALL, f"{chance.choice(tools)} {junk()}", "1")
        write(led.workspace, run["id"], made, result(junk(), chance.choice("1112"), failed=chance.random() < 0.3))
    steps = json.loads(led.cli("run", "show", "WEB-1", "--json", "--full").stdout)["rows"]
    assert len(steps) > 50
    assert [step for step in steps if "\n" in step["title"] or not step["title"].strip()] == []
    assert [part for step in steps for part in step["parts"] if "\x1b" in part["text"]] == []


def test_only_real_pictures_are_kept_and_a_full_transcript_says_so_once(led, run, monkeypatch):
    svg, huge = (base64.b64encode(data).decode() for data in (b"<svg onload=''/>", b"GIF89a" + bytes(2**21)))
    write(led.workspace, run["id"], call("Read", file_path="a"), result(pictures=(svg, huge, "é", PIXEL)))
    monkeypatch.setattr(runs, "TRANSCRIPT_SIZE", 200)
    late = [call("Read", file_path="b"), *[Entry(Said.OUTPUT, "x" * 70)] * 4, result("B", pictures=(PIXEL,))]
    write(led.workspace, run["id"], *late, call("Read", file_path="c"), result("C"), Entry(Said.NOTE, "It ended."))
    assert [(step["title"], step["pictures"]) for step in led.do("list_steps", id=run["id"])["items"]] == [
        ("Read a", 1),
        ("Read b", 0),
        ("x" * 70, 0),
        ("The rest of the output is not kept.", 0),
        ("It ended.", 0),
    ]
    with closing(state.connect(led.workspace)) as db:
        assert calls.picture(db, run["id"], 1, 1) == ("image/png", base64.b64decode(PIXEL))
        runs.update(db, run["id"], errand="chat a"), runs.forget_words(db, "chat a")
        assert [line for line in db.iterdump() if run["id"] in line and 'INTO "runs"' not in line] == []


def test_a_transcript_from_before_calls_had_ids_opens_whole_and_no_result_is_guessed(led, run, tmp_path):
    said = [
        *(("tool_call", 'Bash {"command": "make"}'), ("note", "Set up"), ("tool_result", "Exit code 2\n\x1b[1mNo")),
        ("tool_call", 'edit [{"path": "a.py", "kind": "update"}]'),
        *(("tool_call", 'shell "ls"'), ("tool_result", "a.py")),
        *(("tool_call", 'get_item {"ref": "WEB-9"}'), ("tool_call", "Look at the logs null"), ("tool_result", "Logs")),
        *(("tool_call", 'write_file {"path": "b", "text": "cut he'), ("tool_result", NOT_FOUND)),
    ]
    with closing(sqlite.connect(tmp_path / "old.db")) as db:
        for script in state.MIGRATIONS[:11]:
            state.run_migration(db, script)
        db.execute("PRAGMA user_version = 11")
        lines = [(run["id"], number, run["started"], *line) for number, line in enumerate(said, 1)]
        db.executemany("INSERT INTO transcripts VALUES (?, ?, ?, ?, ?)", lines)
    state.open_file(tmp_path / "old.db").close()
    with closing(state.connect(led.workspace)) as db:
        db.execute("ATTACH ? AS old", (str(tmp_path / "old.db"),))
        db.executescript(
            "INSERT INTO transcripts SELECT * FROM old.transcripts; INSERT INTO calls SELECT * FROM old.calls"
        )
    assert led.steps(run) == [
        *("make, exit 2", "Edited a.py", "Ran ls", "Read WEB-9", "Used Look at the logs", "Result: Logs", "Wrote b"),
        "Error: there is no item WEB-9 Hint: search for it",
    ]
    assert (led.unfolded(run, "make, exit 2")[1], led.unfolded(run, "Wrote b")) == (
        ("", "No"),
        [("arguments", "text: cut he")],
    )
    assert [(line["kind"], line["text"]) for line in led.do("get_run", id=run["id"])["transcript"]] == said


def test_a_step_costs_the_same_to_write_and_to_read_however_many_came_before(led, run):
    def work():
        ticks = []
        with closing(state.connect(led.workspace)) as db:
            db.set_progress_handler(lambda: ticks.append(1), 1)
            for entry in many(10):
                calls.keep(db, run["id"], run["started"], entry)
            last = runs.last_line(db, run["id"])
            calls.rows(db, run["id"], last - 20, last), calls.last_row(db, run["id"])
        return len(ticks)

    work()
    early = work()
    write(led.workspace, run["id"], *many(300))
    assert work() < early * 1.05


def test_the_cli_prints_the_same_rows_and_any_step_whole(led, run):
    write(led.workspace, run["id"], *story(PIXEL))
    shown = led.cli("run", "show", "WEB-1").stdout
    for row in ("   6 ✓ Read app/auth.py\n", "  12 ✗ pytest, exit 1  (4s)\n", "  18 ✓ Edited README.md +2\n"):
        assert row in shown
    assert "… Running ruff check" in shown and "changed: README.md, app/auth.py +5 \N{MINUS SIGN}2\n" in shown
    assert ("FAILURES" in shown, "FAILURES" in led.cli("run", "show", "WEB-1", "--full").stdout) == (False, True)
    assert led.cli("run", "step", "WEB-1", "18").stdout.endswith("README.md:\n@@ -1 +1,3 @@\n # App\n+\n+Hi\n")
    assert "has no step 13" in led.cli("run", "step", "WEB-1", "13", code=1).stderr


def test_watching_prints_each_step_once_as_it_ends(led, run, monkeypatch):
    def go_on(_seconds):
        next(events)()

    write(led.workspace, run["id"], call("Bash", "a", command="make"), 60, call("Bash", "b", command="ls"), 60)
    events = iter(
        [
            lambda: write(led.workspace, run["id"], result("", "b"), Entry(Said.MESSAGE, "Waiting")),
            lambda: write(led.workspace, run["id"], result("Exit code 2", "a", failed=True)),
            lambda: led.do("cancel_run", id=run["id"]),
        ]
    )
    monkeypatch.setattr("mustered.cli.transcripts.sleep", go_on)
    monkeypatch.setattr("mustered.cli.transcripts._SLOW_SECONDS", float("-inf"))
    printed = [line.partition("  (")[0] for line in led.cli("run", "watch", "WEB-1").stdout.split("\n") if line]
    assert printed[:5] == [
        "   1 … Running make",
        "   2 … Running ls",
        "   2 ✓ Ran ls",
        "Waiting",
        "   1 ✗ make, exit 2",
    ]
