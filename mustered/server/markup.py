"""Markdown for pages. Raw HTML stays text, and no remote image is loaded."""

import re
from collections.abc import Collection

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from markupsafe import Markup
from mdit_py_plugins.tasklists import tasklists_plugin

from mustered.model.names import BOARD_KEY

_REFERENCE = re.compile(rf"(?<![\w/-])(({BOARD_KEY})-\d+)(?![\w-])")


def _link_references(state: StateCore) -> None:
    for block in state.tokens:
        linked, depth = [], 0
        for token in block.children or ():
            depth += {"link_open": 1, "link_close": -1}.get(token.type, 0)
            linked += _split(token.content, state.env["boards"]) if token.type == "text" and not depth else [token]
        block.children = linked


def _split(text: str, boards: Collection[str]) -> list[Token]:
    tokens, start = [], 0
    for match in _REFERENCE.finditer(text):
        if match[2] in boards:
            tokens += [
                Token("text", "", 0, content=text[start : match.start()]),
                Token("link_open", "a", 1, attrs={"href": f"/items/{match[1]}"}),
                Token("text", "", 0, content=match[1]),
                Token("link_close", "a", -1),
            ]
            start = match.end()
    return [*tokens, Token("text", "", 0, content=text[start:])]


_PARSER = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"]).disable("image")
_PARSER.use(tasklists_plugin)
_PARSER.core.ruler.push("references", _link_references)


def markdown(text: str, boards: Collection[str] = ()) -> Markup:
    return Markup(_PARSER.render(text, {"boards": boards}))
