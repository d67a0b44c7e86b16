"""What a model meant by a tool's arguments. Models fill in the ones that they do not need, and write values as text."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from mustered.model.errors import Invalid
from mustered.registry import schemas
from mustered.registry.action import Action, Json
from mustered.store.session import Session

_BLANKS = ("", "null", "undefined", "[]", "{}")
_CONTAINERS: dict[type, str] = {list: "array", dict: "object"}


def meant(action: Action, given: Mapping[str, Any]) -> dict[str, Any]:
    """An optional argument that holds filler counts as left out, so only the word "none" clears a field."""
    defaults = {p.name: p.default for p in action.parameters if p.default is not p.empty}
    arguments = dict(given)
    if action.context is not Session:  # In a run's own files, an empty text is an everyday thing.
        for name in sorted(given.keys() & schemas.properties(action).keys() - defaults.keys()):
            if isinstance(given[name], str) and not given[name].strip():
                raise Invalid(f"{name} is blank, so nothing was changed")
    for name in given.keys() & defaults.keys():
        kind, value = schemas.properties(action)[name]["type"], given[name]
        if kind == "array" and not is_filler(value):
            value = [
                element
                for element in schemas.as_list(value, schemas.properties(action)[name])
                if not is_filler(element)
            ]
        # A zero has a meaning where it replaces another number, as in a limit or a timeout.
        is_chosen = isinstance(value, int | float) and (kind == "boolean" or isinstance(defaults[name], int | float))
        if is_filler(value) and not is_chosen:
            del arguments[name]
        elif kind == "array":
            arguments[name] = [] if all(map(_is_none, value)) else value
        elif name == "description" and _is_none(value):
            arguments[name] = ""
    return schemas.checked(action, arguments)


def decoded(input_schema: Json, given: Mapping[str, Any]) -> dict[str, Any]:
    """For a connector's tool. Only its own server knows what an empty value means to it, so filler stays."""
    arguments = dict(given)
    for name, value in given.items():
        kinds = _kinds(input_schema.get("properties", {}).get(name))
        if isinstance(value, str) and "string" not in kinds:
            with suppress(ValueError, RecursionError):
                if _CONTAINERS.get(type(parsed := json.loads(value))) in kinds:
                    arguments[name] = parsed
    return arguments


def _kinds(about: Json) -> list[str]:
    if not isinstance(about, dict):
        return []
    own = about.get("type", [])
    others = (kind for option in (*about.get("anyOf", ()), *about.get("oneOf", ())) for kind in _kinds(option))
    return [*([own] if isinstance(own, str) else own), *others]


def is_filler(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(is_filler, value))
    return value.strip() in _BLANKS if isinstance(value, str) else not value


def _is_none(value: Any) -> bool:
    return isinstance(value, str) and value.strip().lower() == "none"
