"""Slack's markup as plain text."""

import re
from collections.abc import Callable

from mustered.messaging.plain_text import link

_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")


def from_slack(text: str, name_of: Callable[[str], str]) -> str:
    """A message as its writer saw it."""

    def plain(found: re.Match[str]) -> str:
        target, label = found.groups()
        if target.startswith("@"):
            return f"@{name_of(target[1:])}"
        if target.startswith("#"):
            return f"#{label or target[1:]}"
        return label or f"@{target[1:]}" if target.startswith("!") else link(label or target, target)

    return _MARKUP.sub(plain, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
