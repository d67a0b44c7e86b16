"""Whom a Markdown text addresses. Pages, notices and wake-ups all read mentions with this parser, so they agree."""

import re
from collections.abc import Iterator

from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from mustered.files.markdown import Parser, TooIntricate
from mustered.model.names import HANDLE

# Latin, Greek and Cyrillic letters go on a word. Chinese and Japanese put no space around a mention.
_LETTER = r"[0-9A-Za-z_\u00c0-\u052f\u1e00-\u1fff]"
_MENTION = re.compile(rf"(?<!{_LETTER})(?<![@./-])(@(?>(?ai:{HANDLE})))(?!\.?{_LETTER}|@|/[^\s@])")
"""Not in an address, a host's name, a path or a package such as `@scope/name`."""


def page_parser() -> Parser:
    """Each `@handle` in plain text becomes a token of the type `mention`."""
    parser = Parser(breaks=True, linkify=True)
    parser.enable("linkify")
    if parser.linkify:
        parser.linkify.set({"fuzzy_link": False})  # Or a file name such as setup.py becomes a link.
    parser.core.ruler.before("text_join", "escaped_signs", _keep_escaped_signs_apart)
    parser.core.ruler.push("mentions", _mark_mentions)
    return parser


def mentions(text: str) -> set[str]:
    """The handles, whether or not a member has them."""
    try:
        blocks = _PARSER.parse(text) if "@" in text else []
    except TooIntricate:
        return set()
    return {handle_in(token) for block in blocks for token in block.children or () if token.type == "mention"}


def handle_in(mention: Token) -> str:
    return mention.content[1:].lower()


def _keep_escaped_signs_apart(state: StateCore) -> None:
    for token in (token for block in state.tokens for token in block.children or ()):
        if (token.type, token.content) == ("text_special", "@"):
            token.type = "escaped_sign"


def _mark_mentions(state: StateCore) -> None:
    for block in state.tokens:
        if block.children:
            block.children = list(_marked(block.children))


def _marked(tokens: list[Token]) -> Iterator[Token]:
    links_open = 0
    for token in tokens:
        links_open += {"link_open": 1, "link_close": -1}.get(token.type, 0)
        if token.type == "text" and not links_open:
            for n, part in enumerate(_MENTION.split(token.content)):
                yield Token("mention" if n % 2 else "text", "", 0, content=part)
        else:
            yield token.copy(type="text") if token.type == "escaped_sign" else token


_PARSER = page_parser()
