"""Parsing Markdown at a bounded cost. Tables pad rows and links repeat a reference, so a short text can be huge."""

from time import thread_time

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from mustered.model.input_limits import TEXT_FILE_BYTES

_CPU_SECONDS = 2.0
_MOST_TOKENS = 200_000
"""A paragraph or a table's cell takes three."""


class TooIntricate(Exception):
    """Such a text is shown as it was written."""


class Parser(MarkdownIt):
    """Raw HTML stays text."""

    def __init__(self, **options: bool) -> None:
        super().__init__("commonmark", {"html": False, **options})
        self.enable(["table", "strikethrough"])
        self.core.ruler.before("block", "set_bounds", _set_bounds)
        self.block.ruler.before("table", "check_time", _check_time)
        self.inline.ruler.before("text", "check_time", _check_time)
        self.core.ruler.after("inline", "measure_links", _measure_links)

    def normalizeLinkText(self, link: str) -> str:
        """The library's own drops a host name that it finds too long."""
        return link


class _Tokens(list[Token]):
    def append(self, token: Token) -> None:
        if len(self) >= _MOST_TOKENS:
            raise TooIntricate
        super().append(token)


def _set_bounds(state: StateCore) -> None:
    state.tokens, state.env["deadline"] = _Tokens(), thread_time() + _CPU_SECONDS


def _check_time(state: StateBlock | StateInline, *_: object) -> bool:
    """Some texts take the parser quadratic time, such as quotes that alternate with plain lines."""
    if thread_time() > state.env["deadline"]:
        raise TooIntricate
    return False


def _measure_links(state: StateCore) -> None:
    targets = (value for block in state.tokens for token in block.children or () for value in token.attrs.values())
    if sum(len(str(target)) for target in targets) > TEXT_FILE_BYTES:
        raise TooIntricate
