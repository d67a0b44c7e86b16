"""Markdown for pages. Raw HTML stays text, and the only images are the workspace's own attachments."""

import re
from collections.abc import Collection

from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from markupsafe import Markup, escape

from mustered.files.markdown import TooIntricate
from mustered.files.mentions import handle_in, page_parser
from mustered.model.frozen import frozen
from mustered.model.names import BOARD_KEY
from mustered.store.session import Session

_REFERENCE = re.compile(rf"(?<![\w/-]){BOARD_KEY}-\d+(?![\w-])")
_CHECKBOX = re.compile(r"\[([ xX])\][ \t]+")


@frozen
class Context:
    base: str
    boards: Collection[str]
    members: Collection[str]

    @classmethod
    def of(cls, session: Session, base: str) -> "Context":
        return cls(base, session.view.boards, session.view.members)

    def item_url(self, ref: str) -> str | None:
        return f"{self.base}/items/{ref}" if ref.partition("-")[0] in self.boards else None

    def member_url(self, handle: str) -> str | None:
        return f"{self.base}/timeline?by={handle}" if handle in self.members else None

    def file_url(self, path: str) -> str | None:
        return f"{self.base}/api/files/{path}"


def markdown(text: str, context: Context, *, tickable: bool = False) -> Markup:
    try:
        return Markup(_PARSER.render(text, {"context": context, "tickable": tickable}))
    except TooIntricate:
        return Markup("<pre>{}</pre>").format(text)


def _checkboxes(state: StateCore) -> None:
    """Each box knows its line, so that ticking it changes that line alone."""
    for item, inline in zip(state.tokens, state.tokens[2:], strict=False):
        first = inline.children[0] if inline.children and item.type == "list_item_open" else None
        if (
            first
            and inline.children
            and inline.map
            and (box := _CHECKBOX.match(first.content))
            and first.type == "text"
        ):
            first.content = first.content[box.end() :]
            flags = " checked" * (box[1] != " ") + (
                f' data-line="{inline.map[0]}"' if state.env["tickable"] else " disabled"
            )
            html = f'<input type="checkbox" aria-label="{escape(inline.content[box.end() :])}"{flags}>'
            inline.children.insert(0, Token("html_inline", "", 0, content=html))
            item.attrSet("class", "criterion")


def _links(state: StateCore) -> None:
    context: Context = state.env["context"]
    for block in state.tokens:
        linked, depth = [], 0
        for token in block.children or ():
            depth += {"link_open": 1, "link_close": -1}.get(token.type, 0)
            key = "src" if token.type == "image" else "href"
            target = str(token.attrGet(key) or "")
            is_attachment = target.startswith("/boards/") and "/items/" in target and not re.search(r"\.\.|%", target)
            if url := is_attachment and context.file_url(target[1:]):
                token.attrSet(key, url)
            if token.type == "image" and not url:
                linked += [_text(token.content)] if depth else _link(target, token.content or target)
            elif token.type == "mention":
                url = context.member_url(handle_in(token))
                linked += _link(url, token.content) if url else [_text(token.content)]
            else:
                linked += _with_references(token.content, context) if token.type == "text" and not depth else [token]
        block.children = linked


def _with_references(text: str, context: Context) -> list[Token]:
    tokens, start = [], 0
    for match in _REFERENCE.finditer(text):
        if url := context.item_url(match[0]):
            tokens += [_text(text[start : match.start()]), *_link(url, match[0])]
            start = match.end()
    return [*tokens, _text(text[start:])]


def _tables(state: StateCore) -> None:
    """A wide one scrolls, which a keyboard can do only where it can focus."""
    for token in state.tokens:
        if token.type == "table_open":
            token.attrSet("tabindex", "0")


def _link(href: str, text: str) -> list[Token]:
    return [Token("link_open", "a", 1, attrs={"href": href}), _text(text), Token("link_close", "a", -1)]


def _text(content: str) -> Token:
    return Token("text", "", 0, content=content)


_PARSER = page_parser()
_PARSER.core.ruler.push("checkboxes", _checkboxes)
_PARSER.core.ruler.push("links", _links)
_PARSER.core.ruler.push("tables", _tables)
