"""A provider's error as a person would say it. litellm wraps it in class names, raw JSON and advice of its own."""

import json
import re
from contextlib import suppress

from mustered.model.connections import Provider

_UNREACHED = re.compile(r"Cannot connect to host|Connection error\.|Server disconnected")
_NOT_JSON = re.compile(r"Expecting value: line \d")
_MESSAGE = re.compile(r'"(?:message|error|detail)":\s*("(?:[^"\\]|\\.)*")')
_PAGE_TITLE = re.compile(r"<title>([^<]{1,200})</title>", re.IGNORECASE)
_WRAPPING = re.compile(
    r"^(?:(?:litellm\.\w+|\w*(?:Error|Exception)(?: \w+Error)?|Error code: \d+)(?:: | - | -$|$))+"
    r"|\. Handle with `litellm\.\w+`\."
)


def said_by(provider: Provider, error: Exception) -> str:
    text = str(error)
    if _UNREACHED.search(text):
        return f"{provider.name} cannot be reached at {provider.base_url}"
    if _NOT_JSON.search(text):
        return f"what answers at {provider.base_url} is not a model's API, so check the URL of {provider.name}"
    quote = " ".join(_own_words(text).split())
    return f"{provider.name} answered: {quote}" if quote else f"{provider.name} answered with an error and no message"


def _own_words(text: str) -> str:
    if message := _MESSAGE.search(text):
        with suppress(ValueError):
            return str(json.loads(message[1]))
    title = _PAGE_TITLE.search(text)
    return title[1] if title else _WRAPPING.sub("", text)
