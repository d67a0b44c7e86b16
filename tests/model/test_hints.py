import ast
import re
from pathlib import Path

import pytest

import mustered
from mustered.bundled import DATA
from mustered.model.hints import FOR_THE_HOST, without_commands
from mustered.model.problems import REPAIR_HINT


@pytest.mark.parametrize(
    ("hint", "on_the_web"),
    [
        (REPAIR_HINT, "the daemon repairs this"),
        (
            "did you mean WEB? Or choose from: WEB, API; or: mustered board add WEBB",
            "did you mean WEB? Or choose from: WEB, API",
        ),
        ("ask one of them, or propose the change (--propose)", "ask one of them"),
        ("name the column that takes them with --move-to", "name the column that takes them"),
        ("remove one of the links with: mustered unlink", "the item's page shows its links, and where it stands"),
        ("`mustered log` shows when, and by whom", "look in the Timeline"),
        ("find it with: mustered search TEXT", "look for it with Search"),
        ("add one with: git remote add origin URL", "an operator sets one under Settings, General"),
        (
            "make someone else an owner first: mustered member edit HANDLE --role owner",
            "make someone else an owner first: an owner changes roles under Settings, People",
        ),
        ("git switch BRANCH", "ask whoever runs the server, and pass this on: git switch BRANCH"),
        ("let it finish and try again; if no git is running, delete that file",) * 2,
        ("write --- above it, or edit mustered.yml",) * 2,
        (None, None),
    ],
)
def test_a_hint_keeps_only_what_needs_no_terminal(hint, on_the_web):
    assert without_commands(hint) == on_the_web


ONLY_IN_A_TERMINAL = {"serve", "doctor", "sync", "init", "backup", "restore", "worker"}


def written_hints():
    """Each text that the package passes or assigns as a `hint`, with X for what is filled in."""
    package = Path(mustered.__file__).parent
    for file in package.rglob("*.py"):
        source = file.read_text()
        for node in ast.walk(ast.parse(source)) if "hint" in source and file.parent.name != "cli" else ():
            is_passed = isinstance(node, ast.keyword) and node.arg == "hint"
            if is_passed or (isinstance(node, ast.Assign) and getattr(node.targets[0], "id", "") == "hint"):
                parts = node.value.values if isinstance(node.value, ast.JoinedStr) else [node.value]
                yield "".join(str(part.value) if isinstance(part, ast.Constant) else "X" for part in parts)


def test_no_command_vanishes_and_every_place_that_a_hint_names_exists():
    shown = {hint: without_commands(hint) for hint in written_hints()}
    commands = {hint: set(re.findall(r"\bmustered ([a-z-]+)", hint)) for hint in shown}
    assert sum(map(bool, commands.values())) > 50
    assert [hint for hint in shown if commands[hint] and not shown[hint]] == []
    passed_on = [hint for hint, words in shown.items() if (words or "").startswith(FOR_THE_HOST)]
    assert [hint for hint in passed_on if commands[hint] - ONLY_IN_A_TERMINAL] == []
    tabs = re.findall(r': "([A-Z][^"]+)"', (DATA / "web/templates/settings/frame.html").read_text())
    places = re.findall(r"Settings, ([A-Z].*)", "\n".join(filter(None, shown.values())))
    assert [place for place in places if not place.startswith(tuple(tabs))] == []
