"""Jira's wiki markup as Markdown. What has no counterpart stays as it was written."""

import re
from collections.abc import Callable, Mapping

from mustered.model.names import fence_for

_CODE = re.compile(r"\{(code|noformat)(?::([^{}\n]*))?\}(.*?)(?:\{\1\}|\Z)|\{\{([^{}\n]+)\}\}", re.DOTALL)
_MENTION = re.compile(r"\[~(?:accountid:)?([^][\s]+)\]")
_FILE = re.compile(r"!([^][!|\n]+\.\w+)(?:\|[^!\n]*)?!|\[\^([^][|\n]+)\]")
_RULES: list[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]] = [
    (re.compile(pattern, re.MULTILINE), markdown)
    for pattern, markdown in (
        (r"(?<=\n) ?([*#]+) +", lambda m: "    " * (len(m[1]) - 1) + ("1. " if m[1][-1] == "#" else "- ")),
        (r"(?<=\n)h([1-6])\. +", lambda m: "#" * int(m[1]) + " "),
        (r"(?<=\n)bq\. +", "> "),
        (r"(?<![\w*])\*([^\s*](?:[^*\n]*[^\s*])?)\*(?![\w*])", r"**\1**"),
        (r"\[([^][|\n]+)\|((?:https?|mailto):[^][|\s]+)(?:\|[\w-]+)?\]", r"[\1](\2)"),
        (r"\[(https?:[^][|\s]+)\](?!\()", r"<\1>"),
        (r"\{color(?::[#\w]+)?\}", ""),
        (r"(?<=\n)\|\|(.+)\|\| *$", lambda m: f"|{m[1].replace('||', '|')}|\n" + "|---" * len(m[1].split("||")) + "|"),
    )
]


def to_markdown(text: str, accounts: Mapping[str, str], files: Mapping[str, str]) -> str:
    """`accounts` gives people's names by their ids, and `files` the addresses of attachments by their names."""
    text, parts, at = f"\n{text}", [], 0
    for code in _CODE.finditer(text):
        parts += [_prose(text[at : code.start()], accounts, files), _code(code)]
        at = code.end()
    parts.append(_prose(text[at:], accounts, files))
    pieces = "".join(parts).split("{quote}")
    quoted = (
        "\n> " + piece.strip().replace("\n", "\n> ") + "\n\n" if n % 2 else piece for n, piece in enumerate(pieces)
    )
    return "".join(quoted).strip("\n")


def _code(match: re.Match[str]) -> str:
    if match[4]:
        return f"`{match[4]}`"
    fence, language = fence_for(match[3]), match[2] if (match[2] or "").isalnum() else ""
    before = "" if match.string[match.start() - 1] == "\n" else "\n"
    after = "" if match.string[match.end() : match.end() + 1] in ("", "\n") else "\n"
    body = match[3].strip("\n")
    return f"{before}{fence}{language}\n{body}\n{fence}{after}"


def _prose(text: str, accounts: Mapping[str, str], files: Mapping[str, str]) -> str:
    def link(file: re.Match[str]) -> str:
        name = file[1] or file[2]
        return f"[{name}|{files[name]}]" if name in files else file[0]

    def name(mention: re.Match[str]) -> str:
        """Jira draws a box around it, so people type no space beside it."""
        start, end = mention.span()
        before, after = mention.string[start - 1 : start], mention.string[end : end + 1]
        return " " * before.isalnum() + accounts.get(mention[1], mention[1]) + " " * after.isalnum()

    text = _FILE.sub(link, text)
    for pattern, markdown in _RULES:
        text = pattern.sub(markdown, text)
    return _MENTION.sub(name, text)
