"""The texts that each user of the tools last read. Replacing one then keeps what others have changed since.

A model cannot be relied on to send back what it read, so the toolbox does that for it.
"""

import threading
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mustered.files import paths
from mustered.model.frozen import frozen
from mustered.model.names import as_skill
from mustered.registry.action import Action, Json
from mustered.store.git.board_changes import Differences
from mustered.store.git.objects import Objects
from mustered.store.session import Caller, Session
from mustered.store.workspace import Workspace
from mustered.tracker.boards import guidance

Key = tuple[str, ...]
Reader = tuple[Path, Caller, str | None]
_READERS = 64
_TEXTS_EACH = 200
_BASES = {"title": "was_title", "description": "was", "text": "was", "value": "was"}
READ_AGAIN = {
    "update_item": "get_item",
    "set_guidelines": "get_guidelines",
    "set_playbook": "get_playbook",
    "set_value": "get_board",
}
"""The tools that replace a text, each with the one that reads it."""

_lock = threading.Lock()
_read: OrderedDict[Reader, OrderedDict[Key, str]] = OrderedDict()


@frozen
class Replacement:
    bases: Mapping[str, str]
    """The arguments that say what the caller started from."""
    written: Mapping[Key, str]


def replaces_a_text(action: Action, arguments: Mapping[str, Any]) -> bool:
    return action.name in READ_AGAIN and not arguments.keys().isdisjoint(_BASES)


def replacement(session: Session, action: Action, arguments: Mapping[str, Any]) -> Replacement:
    """The caller started from what they last read or wrote, or else from what their briefing held."""
    with _lock:
        known = dict(_read.get(_reader(session.workspace, session.caller), {}))
    bases, written = {}, {}
    for field in arguments.keys() & _BASES.keys():
        key, path = _place(session, action, arguments, field)
        if (text := known[key] if key in known else _briefed(session, key, path)) is not None:
            bases[_BASES[field]] = text
        if not arguments.get("propose"):
            written[key] = arguments[field]
    return Replacement(bases, written)


def shown_by(action: Action, result: Json) -> dict[Key, str]:
    match action.name:
        case "get_item" | "create_issue" | "create_task":
            item_id = result["name"].rpartition(".")[2]
            return {("item", item_id, field): result[field] for field in ("title", "description")}
        case "get_guidelines":
            return {("guidelines", result["name"]): result["text"]}
        case "get_playbook":
            return {("playbook", result["name"]): result["text"]}
        case "get_board":
            values: dict[Key, str] = {("value", result["key"], key): value for key, value in result["values"].items()}
            return {("guidelines", result["key"]): result["guidelines"], **values}
    return {}


def note(workspace: Workspace, caller: Caller, texts: Mapping[Key, str]) -> None:
    if not texts:
        return
    with _lock:
        known = _read[_reader(workspace, caller)] = _read.pop(_reader(workspace, caller), OrderedDict())
        for key, text in texts.items():
            known[key] = text
            known.move_to_end(key)
        while len(known) > _TEXTS_EACH:
            known.popitem(last=False)
        if len(_read) > _READERS:
            _read.popitem(last=False)


def forget(workspace: Workspace, caller: Caller) -> None:
    with _lock:
        _read.pop(_reader(workspace, caller), None)


def _reader(workspace: Workspace, caller: Caller) -> Reader:
    """Each of an agent's keys may be another client."""
    return workspace.git_dir, caller, caller.credential_id


def _place(session: Session, action: Action, arguments: Mapping[str, Any], field: str) -> tuple[Key, str]:
    view = session.view
    match action.name:
        case "update_item":
            item = view.item(arguments["ref"])
            return ("item", item.id, field), item.path
        case "set_guidelines":
            text = guidance.get_guidelines(session, arguments["scope"])
            return ("guidelines", text.name), text.path
        case "set_playbook":
            return ("playbook", as_skill(arguments["skill"])), paths.skill(as_skill(arguments["skill"]))
    board = view.board(arguments.get("board")).key
    return ("value", board, arguments["key"]), paths.values(board)


def _briefed(session: Session, key: Key, path: str) -> str | None:
    run, objects = session.current_run, Objects(session.workspace.git_dir)
    if not (run and run.briefed_from and objects.has(run.briefed_from)):
        return None
    content = Differences(objects).content(run.briefed_from, path)
    if content is None or isinstance(content, str):
        return content
    text: str | None = getattr(content.item, key[2]) if key[0] == "item" else content.get(key[2])
    return text
