"""An action's arguments as a JSON schema, and checking what arrives from the network against it."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from mustered.model.errors import Invalid, suggest
from mustered.registry import list_arguments
from mustered.registry.action import Action, doc_of

_CONFIG = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False, extra="forbid")


@cache
def _model(action: Action) -> type[BaseModel]:
    fields: dict[str, Any] = {
        p.name: (p.annotation, Field(... if p.default is p.empty else p.default)) for p in action.parameters
    }
    return create_model(action.name, __config__=_CONFIG, **fields)


@cache
def properties(action: Action) -> dict[str, dict[str, Any]]:
    """Each argument's schema, without the titles, nulls and empty defaults that would only cost an agent tokens."""
    whole, found = _model(action).model_json_schema(), {}
    for parameter in action.parameters:
        schema = whole["properties"][parameter.name]
        extras = {"default": schema.get("default"), "description": doc_of(parameter).text}
        found[parameter.name] = _plain(schema, whole.get("$defs", {})) | {
            key: value for key, value in extras.items() if value
        }
    return found


def _plain(schema: Mapping[str, Any], named: Mapping[str, Any]) -> dict[str, Any]:
    """An object is written out in place, since some providers follow no reference."""
    schema = schema.get("anyOf", [schema])[0]
    schema = named.get(schema.get("$ref", "").rpartition("/")[2], schema)
    plain = {key: schema[key] for key in ("type", "required") if key in schema}
    if "items" in schema:
        plain["items"] = _plain(schema["items"], named)
    if "properties" in schema:
        plain["properties"] = {name: _plain(each, named) for name, each in schema["properties"].items()}
    return plain


def _place(steps: Sequence[int | str]) -> str:
    """An argument, or a key of an object in its list, as `comments[0].text`."""
    is_in_an_object = len(steps) > 2 and isinstance(steps[1], int)
    return f"{steps[0]}[{steps[1]}].{ascii(steps[2])[1:-1]}" if is_in_an_object else str(next(iter(steps), "input"))


def object_schema(action: Action, names: Sequence[str]) -> dict[str, Any]:
    required = [p.name for p in action.parameters if p.default is p.empty and p.name in names]
    schema = {"type": "object", "properties": {name: properties(action)[name] for name in names}}
    return schema | ({"required": required} if required else {})


def as_list(value: Any, schema: Mapping[str, Any]) -> list[Any]:
    """One value stands for a list of one, unless it is a list that was written as text."""
    if isinstance(value, str) and schema.get("items", {}).get("type") == "object":
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            raise Invalid(f"{value[:80]} is not a list of objects", hint="write it as JSON") from None
    return (
        value if isinstance(value, list) else [*list_arguments.elements(value)] if isinstance(value, str) else [value]
    )


def checked(action: Action, given: Mapping[str, Any]) -> dict[str, Any]:
    """A null counts as left out."""
    known, arguments = properties(action), {}
    for name, value in given.items():
        if name not in known:
            raise Invalid(f"{action.name} has no argument {name!a}", hint=suggest(name, known))
        if value is not None:
            arguments[name] = as_list(value, known[name]) if known[name]["type"] == "array" else value
    try:
        model = _model(action).model_validate(arguments)
    except ValidationError as error:
        causes = (f"{_place(cause['loc'])}: {cause['msg'].lower()}" for cause in error.errors())
        raise Invalid("; ".join(causes), hint=f"see {action.name} in /api/help") from None
    return {name: getattr(model, name) for name in arguments}
