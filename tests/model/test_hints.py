import pytest

from mustered.model.hints import without_commands
from mustered.model.problems import REPAIR_HINT


@pytest.mark.parametrize(
    ("hint", "on_the_web"),
    [
        (REPAIR_HINT, "the daemon repairs this"),
        (
            "did you mean WEB? Or choose from: WEB, API; or: mustered board add WEBB",
            "did you mean WEB? Or choose from: WEB, API",
        ),
        ("ask one of them, or propose the change (--propose)", "ask one of them, or propose the change"),
        ("name the column that takes them with --move-to", "name the column that takes them"),
        ("remove one of the links with: mustered unlink", "remove one of the links"),
        ("`mustered log` shows when, and by whom", None),
        ("find it with: mustered search TEXT", None),
        ("add one with: git remote add origin URL", None),
        ("let it finish and try again; if no git is running, delete that file",) * 2,
        ("write --- above it, or edit mustered.yml",) * 2,
        (None, None),
    ],
)
def test_a_hint_keeps_only_what_needs_no_terminal(hint, on_the_web):
    assert without_commands(hint) == on_the_web
