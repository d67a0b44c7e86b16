"""An agent's Markdown as plain text, which is all that a chat service is sent."""

from markdown_it.tree import SyntaxTreeNode

from mustered.files.markdown import Parser, TooIntricate

_PARSER = Parser()
_JOINED_BY = {
    **dict.fromkeys(("root", "blockquote"), "\n\n"),
    **dict.fromkeys(("bullet_list", "ordered_list", "list_item", "table", "thead", "tbody"), "\n"),
    "tr": " | ",
}


def from_markdown(text: str) -> str:
    """A link shows where it leads."""
    try:
        return _plain(SyntaxTreeNode(_PARSER.parse(text))).strip() or text
    except TooIntricate:
        return text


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
            return link(inner, str(node.attrs.get("href") or node.attrs.get("src", "")))
        case "blockquote":
            return "> " + inner.replace("\n", "\n> ")
        case "list_item":
            return (f"{node.info}. " if node.info else "• ") + inner.replace("\n", "\n    ")
    return inner


def link(label: str, target: str) -> str:
    """The target is left out where it only repeats the label, as Slack's for a bare name such as setup.py does."""
    return label if target in (label, f"http://{label}", f"mailto:{label}") else f"{label} ({target})".lstrip()
