"""Parsing Markdown at a bounded cost. Tables pad rows and links repeat a reference, so a short text can be huge."""

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from mustered.model.limits import MARKDOWN_STEPS, TEXT_FILE_BYTES


class TooIntricate(Exception):
    """Such a text is shown as it was written."""


def parser(**options: bool) -> MarkdownIt:
    """Raw HTML stays text."""
    made = MarkdownIt("commonmark", {"html": False, **options}).enable(["table", "strikethrough"])
    made.core.ruler.before("block", "count_blocks", _count_blocks)
    made.inline.ruler.before("text", "count_step", _count_step)
    made.core.ruler.after("inline", "measure_links", _measure_links)
    return made


class _Blocks(list[Token]):
    def append(self, token: Token) -> None:
        if len(self) >= MARKDOWN_STEPS:
            raise TooIntricate
        super().append(token)


def _count_blocks(state: StateCore) -> None:
    state.env["blocks"] = state.tokens = _Blocks()
    state.env["steps"] = 0


def _count_step(state: StateInline, _silent: bool) -> bool:
    state.env["steps"] += 1
    if len(state.env["blocks"]) + state.env["steps"] > MARKDOWN_STEPS:
        raise TooIntricate
    return False


def _measure_links(state: StateCore) -> None:
    targets = (value for block in state.tokens for token in block.children or () for value in token.attrs.values())
    if sum(len(str(target)) for target in targets) > TEXT_FILE_BYTES:
        raise TooIntricate
