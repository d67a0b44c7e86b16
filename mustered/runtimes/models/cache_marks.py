"""Anthropic's API caches a prompt only up to the marks in it. The other providers find a shared start themselves."""

from typing import Any

_MARK = {"cache_control": {"type": "ephemeral"}}


def added(messages: list[dict[str, Any]], stable_chars: int) -> list[dict[str, Any]]:
    """The end of the briefing's stable part is for the agent's other runs, and the very end for its next turn. The end
    of the last request is marked again, since the API looks only 20 blocks back, and one turn can have more."""
    replies = [place for place, message in enumerate(messages) if message["role"] == "assistant"]
    ends = {len(messages) - 1, *(place - 1 for place in replies[-1:])}
    messages = [_split(messages[0], stable_chars), *messages[1:]]
    return [_marked(message) if place in ends else message for place, message in enumerate(messages)]


def _split(briefing: dict[str, Any], stable_chars: int) -> dict[str, Any]:
    content = briefing["content"]
    first, *rest = [{"type": "text", "text": content}] if isinstance(content, str) else content
    stable, changing = first["text"][:stable_chars], first["text"][stable_chars:]
    if not (stable.strip() and changing.strip()):  # The API refuses a blank block.
        return briefing
    return briefing | {"content": [first | {"text": stable} | _MARK, first | {"text": changing}, *rest]}


def _marked(message: dict[str, Any]) -> dict[str, Any]:
    content = message["content"]
    if isinstance(content, list):
        return message | {"content": [*content[:-1], content[-1] | _MARK]}
    return message | _MARK
