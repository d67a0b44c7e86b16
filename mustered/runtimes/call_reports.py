"""What a runtime makes of a tool's call and its result, for the transcript."""

import json
import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

from mustered.model.steps import Edit
from mustered.store.git import text_diffs

_IN_A_SHELL = re.compile(r"(?:/[\w/]+/)?(?:ba|z)?sh -l?c (.*)", re.DOTALL)


def text_in(content: Any) -> str:
    """Of MCP's content, or of Anthropic's."""
    if isinstance(content, list):
        return "\n".join(part.get("text", f"({part.get('type')})") for part in content)
    return content if isinstance(content, str) else json.dumps(content) if content else ""


def pictures_in(content: Any) -> tuple[str, ...]:
    images = (part for part in content if part.get("type") == "image") if isinstance(content, list) else ()
    return tuple(data for image in images if isinstance(data := image.get("source", image).get("data"), str))


def relative(path: str, folder: Path) -> str:
    """A CLI names a file by its whole path, with or without the links in it."""
    return path.removeprefix(f"{folder}/").removeprefix(f"{folder.resolve()}/")


def without_surroundings(key: str, value: Any, folder: Path) -> Any:
    """An argument as the model meant it: a path from the working folder, and a command without its shell."""
    if key.endswith("path") and isinstance(value, list):
        return [without_surroundings(key, each, folder) for each in value]
    if key == "command" and isinstance(value, list):
        value = shlex.join(map(str, value))
    if not isinstance(value, str):
        return value
    if key == "command":
        with suppress(ValueError):
            (value,) = shlex.split(wrapped[1]) if (wrapped := _IN_A_SHELL.fullmatch(value)) else (value,)
        return value.removeprefix(f"cd {folder} && ")
    return relative(value, folder) if key.endswith("path") else value


def edit_between(path: str, old: str | None, new: str | None) -> Edit:
    return Edit.of(path, text_diffs.hunks(old or "", new or ""))
