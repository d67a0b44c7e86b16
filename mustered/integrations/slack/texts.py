"""Between Slack's markup, an agent's Markdown and plain text."""

import re
from collections.abc import Callable

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_JOINED_BY = {
    **dict.fromkeys(("root", "blockquote"), "\n\n"),
    **dict.fromkeys(("bullet_list", "ordered_list", "list_item", "table", "thead", "tbody"), "\n"),
    "tr": " | ",
}


def from_slack(text: str, name_of: Callable[[str], str]) -> str:
    """A message as its writer saw it."""

    def plain(found: re.Match[str]) -> str:
        target, label = found.groups()
        if target.startswith("@"):
            return f"@{name_of(target[1:])}"
        if target.startswith("#"):
            return f"#{label or target[1:]}"
        return label or f"@{target[1:]}" if target.startswith("!") else _link(label or target, target)

    return _MARKUP.sub(plain, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def from_markdown(text: str) -> str:
    """Slack is sent plain text, where Markdown's marks would be noise. A link shows where it leads."""
    return _plain(SyntaxTreeNode(_PARSER.parse(text))).strip() or text


def _plain(node: SyntaxTreeNode) -> str:
    inner = _JOINED_BY.get(node.type, "").join(map(_plain, node.children))
    match node.type:
        case "text" | "fence" | "code_block":
            return node.content.removesuffix("\n")
        case "code_inline":
            return f"`{node.content}`"
        case "softbreak" | "hardbreak":
            return "\n"
        case "s":
            return f"~{inner}~"
        case "link" | "image":
            return _link(inner, str(node.attrs.get("href") or node.attrs.get("src", "")))
        case "blockquote":
            return "> " + inner.replace("\n", "\n> ")
        case "list_item":
            return (f"{node.info}. " if node.info else "• ") + inner.replace("\n", "\n    ")
    return inner


def _link(label: str, target: str) -> str:
    """Slack makes a link of a bare name such as setup.py."""
    return label if target in (label, f"http://{label}", f"mailto:{label}") else f"{label} ({target})".lstrip()
