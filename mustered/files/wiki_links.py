"""`[[WEB-1-alpha.2tqmyh|Alias]]` and `[Alias](WEB-1-alpha.2tqmyh.md)`, as note-taking editors write links, read as
the name of what they point to."""

import re
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import unquote

from mustered.files import yaml_values
from mustered.files.yaml_values import Value
from mustered.model.names import is_link

KEYS = frozenset(
    (
        *("parent", "blocked_by", "related", "duplicate_of", "milestone", "skill", "skills"),
        *("assignee", "handed_off_by", "created_by", "author", "delegate", "agent", "chat_agent", "notify"),
    )
)
"""The keys whose values name an item, a milestone, a skill or a member."""

_LINK = re.compile(
    r"!?\[\[(?P<note>[^\[\]\n]+)\]\]"
    r"""|!?\[(?:[^\[\]\n]|\[[^\[\]\n]*\])*+\]\((?P<path><[^<>\n]+>|[^\s()]+)(?: "[^"\n]*")?\)"""
)
_MAY_LINK = re.compile(r"[\[-]\s*+\[|-\s++-|\]\(|/")
_FIRST_MASK = 0xF0000
_MASK = re.compile(r"([\U000f0000-\U000ffffd])\1*")


def parse(text: str, line: int) -> yaml_values.Parsed:
    """Without quotes, YAML would take a link for nested lists or refuse it. So each is masked by a word as long."""
    if not _MAY_LINK.search(text):
        return yaml_values.parse(text, line)
    masked: dict[str, str] = {}

    def mask(link: re.Match[str]) -> str:
        masked[word := chr(_FIRST_MASK + len(masked)) * len(link[0])] = link[0]
        return word

    parsed = yaml_values.parse(_LINK.sub(mask, text), line)
    return replace(parsed, value=_names(parsed.value, masked))


def spelled_as_in(text: str, value: Value) -> Value:
    """A list's elements as the links that `text` has for them."""
    links = {_target(link): link[0] for link in _LINK.finditer(text)}
    if links and isinstance(value, list | tuple):
        return [links.get(element, element) if isinstance(element, str) else element for element in value]
    return value


def _names(value: Value, masked: Mapping[str, str]) -> Value:
    if isinstance(value, str):
        text = _LINK.sub(_target, _MASK.sub(lambda word: masked.get(word[0], word[0]), value))
        file = text.rpartition("/")[2].removesuffix(".md")
        return file if text.endswith(".md") and is_link(file) and not re.search(r"[\s:,]", text) else text
    if isinstance(value, list):
        return [_names(_unnested(element), masked) for element in value]
    return value


def _unnested(element: Value) -> Value:
    """A tool that read an unquoted link as nested lists saves it as those."""
    while isinstance(element, list) and len(element) == 1 and isinstance(element[0], list):
        element = element[0]
    if isinstance(element, list) and element and all(isinstance(part, str) for part in element):
        return f"[[{', '.join(map(str, element))}]]"
    return element


def _target(link: re.Match[str]) -> str:
    """A URL names something here only if it is an item's page."""
    address = link["note"] or unquote(link["path"].strip("<>"))
    folder, _, name = re.split(r"\\?\||#|\?", address)[0].strip().rpartition("/")
    is_elsewhere = "://" in address and not link["note"] and not folder.endswith("/items")
    return link[0] if is_elsewhere or not name else name.removesuffix(".md")
