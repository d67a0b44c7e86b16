"""Someone saves the same lines while the editor is open."""

from pathlib import Path

import pytest

from mustered.cli import output

COMMANDS = {
    "item": ("edit", "WEB-1"),
    "guidelines": ("guidelines", "edit", "WEB"),
    "skill": ("skill", "edit", "design"),
    "routine": ("routine", "edit", "digest"),
}


@pytest.fixture
def edit(ws, monkeypatch):
    """Runs a command whose editor makes each change in turn, and returns the stored text with the output."""

    def run(kind, *changes, **options):
        path = {"guidelines": "guidelines/WEB.md", "skill": "skills/design.md", "routine": "routines/digest.md"}.get(
            kind
        )
        if path:
            ws.write(path, "---\nagent: dev\n---\n" * (kind == "routine") + "Ship on Monday\nUntested\n"), ws.commit()
        else:
            path = ws.get(ws.new(description="Ship on Monday\nUntested"))["path"]
        steps = iter([("Monday", "Friday"), *changes])

        def editor(filename):
            old, new = next(steps)
            if old == "Monday":
                ws.replace(path, "Monday\nUntested", "Sunday\nTested"), ws.commit()
            Path(filename).write_text(Path(filename).read_text().replace(old, new))

        monkeypatch.setattr("click.edit", editor)
        said = ws.cli(*COMMANDS[kind], "--editor", **options).stderr
        return "Ship" + (ws.path / path).read_text().partition("Ship")[2], said

    return run


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setattr(output, "has_terminal", lambda: True)


@pytest.mark.parametrize("kind", COMMANDS)
def test_a_clash_takes_a_choice_and_enter_is_none(edit, terminal, kind):
    text, said = edit(kind, input="\nmine\n")
    assert (text, "Theirs:\nShip on Sunday\nMine:\nShip on Friday\n" in said) == ("Ship on Friday\nTested\n", True)


def test_both_versions_can_be_edited_into_one(edit, terminal):
    both = "<<<<<<< theirs\nShip on Sunday\n=======\nShip on Friday\n>>>>>>> mine"
    assert edit("item", (both, "Ship on both"), input="edit\n")[0] == "Ship on both\nTested\n"


def test_markers_are_never_saved(edit, terminal):
    text, said = edit("skill", ("", ""), input="edit\n", code=1)
    assert (text, "conflict markers" in said) == ("Ship on Sunday\nTested\n", True)


def test_without_a_terminal_it_is_refused_and_the_text_is_kept(edit):
    text, said = edit("guidelines", code=1)
    assert (text, "is now:\nShip on Sunday" in said, "is kept in" in said) == ("Ship on Sunday\nTested\n", True, True)
