"""Putting anyone's text into Markdown."""

import re

from mustered.model.names import one_line

_MARKUP = re.compile(r"[\\`*_\[\]<>#|~&$]|:(?=//)|(?<=www)\.")
_LINKED_BY_HOSTS = re.compile(r"@|\\[#:.]")


def escaped(text: str) -> str:
    """One line that shows as it was typed."""
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


def inert(text: str) -> str:
    """For posting on a host, which finds mentions, references and links after it has undone the escapes."""
    return _LINKED_BY_HOSTS.sub(r"\g<0>&#8203;", escaped(text))
