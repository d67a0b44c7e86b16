"""What the source declares and no feature lists would be left out without a word."""

import re
from pathlib import Path

import pytest

from mustered import features
from tests.support.features import ACTIONS, CHORES

PACKAGE = Path(features.__file__).parent


def declared(pattern):
    return {
        ".".join((*file.relative_to(PACKAGE.parent).with_suffix("").parts, name))
        for file in PACKAGE.rglob("*.py")
        for name in re.findall(pattern, file.read_text(encoding="utf-8"), re.MULTILINE)
    }


@pytest.mark.parametrize(
    ("pattern", "listed"),
    [
        (r"^@action\((?:.*\n)+?def (\w+)", [action.function for action in ACTIONS.values()]),
        (r"^@operation\ndef (\w+)", features.operations().values()),
        (r"^def (chore)\(", [chore.do for chore in CHORES.values()]),
    ],
    ids=["actions", "operations", "chores"],
)
def test_the_features_list_all_that_is_declared(pattern, listed):
    assert {f"{function.__module__}.{function.__name__}" for function in listed} == declared(pattern)


def test_no_two_features_share_a_command_or_a_heading_of_the_reference():
    commands = [name for feature in features.FEATURES for name in feature.commands.split()]
    titles = [title for feature in features.FEATURES for title in feature.actions()]
    assert (len(set(commands)), len(set(titles))) == (len(commands), len(titles))
