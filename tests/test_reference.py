import re
from pathlib import Path

import click

import mustered
from docs import reference
from mustered import features
from mustered.cli.main import mustered as command_line
from mustered.server.reference import ERRORS


def test_the_reference_pages_are_current():
    stale = [path.name for path, text in reference.pages().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "regenerate them with: .venv/bin/python -m docs.reference"


def test_every_command_option_and_action_has_help_text():
    texts = {action.name: action.doc for action in features.catalog()}
    for context in reference.commands(command_line, "mustered"):
        options = (each for each in context.command.params if isinstance(each, click.Option) and not each.hidden)
        texts[context.info_name] = context.command.help
        texts |= {f"{context.info_name} {option.opts[-1]}": option.help for option in options}
    assert [name for name, text in texts.items() if not text] == []


def test_every_error_code_is_explained():
    sources = (path.read_text(encoding="utf-8") for path in Path(mustered.__file__).parent.rglob("*.py"))
    assert {code for source in sources for code in re.findall(r'^ +code = "(\w+)"', source, re.M)} == set(ERRORS)
