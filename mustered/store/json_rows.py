"""Typed values to and from the JSON in the rows of the index and the state."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import asdict, fields, is_dataclass
from enum import Enum
from functools import lru_cache
from types import UnionType
from typing import Any, get_args, get_origin

from mustered.model import item_fields
from mustered.model.boards import Board, Column, Stage
from mustered.model.items import Item, ItemShape, ItemType, State
from mustered.model.members import Member, Role
from mustered.model.names import ItemName
from mustered.store.disk.disk_errors import corruption

ITEM_COLUMNS = "items.status, items.stage, items.data"
_KEPT_CHARS = 10_000
_CHOICES = {key: field.choices for key, field in item_fields.PLAIN.items() if field.choices}
_KINDS: dict[object, Any] = {ItemType: ItemType, State: State, Sequence[str]: tuple}
_KINDS |= {choices | None: choices for choices in _CHOICES.values()}
_SUMMARY_KINDS = [(place, _KINDS[field.type]) for place, field in enumerate(fields(ItemShape)) if field.type in _KINDS]
"""The values of a summary that JSON does not give as they are."""
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def load(text: str) -> Any:
    """The last page of a long text can be overwritten without SQLite noticing."""
    try:
        return json.loads(text)
    except ValueError as error:
        raise corruption(f"a row is not JSON: {error}") from None


def dump(value: Any) -> str:
    return json.dumps(asdict(value) if is_dataclass(value) and not isinstance(value, type) else value)


def dump_item(item: Item, version: str) -> str:
    written = {key: value for key, value in vars(item).items() if value or type(value) in (int, float)}
    del written["status"], written["stage"]
    return _encode(written | {"name": list(vars(item.name).values()), "version": version})


def item(row: sqlite3.Row) -> Item:
    """Rules and pages ask for the same items again and again, so those of an ordinary size are kept."""
    text = row["data"]
    return (_kept_item if len(text) < _KEPT_CHARS else _item)(text, row["status"], row["stage"])


def _item(text: str, status: str, stage: str) -> Item:
    data = _with_tuples(load(text))
    data |= {"name": ItemName(*data["name"]), "type": ItemType(data["type"])}
    for key in _CHOICES.keys() & data.keys():
        data[key] = _CHOICES[key](data[key])
    return Item(**data, status=status, stage=Stage(stage))


_kept_item = lru_cache(maxsize=1000)(_item)


def dump_summary(shape: ItemShape) -> str:
    return _encode(list(vars(shape).values()))


@lru_cache(maxsize=2000)
def summary(text: str) -> ItemShape:
    values = load(text)
    for place, kind in _SUMMARY_KINDS:
        values[place] = None if values[place] is None else kind(values[place])
    return ItemShape(*values)


@lru_cache(maxsize=16)
def team(texts: str) -> tuple[Member, ...]:
    """From a JSON list of their rows. Nearly every request needs them all."""
    return tuple(map(_member, load(texts)))


def _member(text: str) -> Member:
    data = _with_tuples(load(text))
    data["role"] = Role(data["role"])
    return Member(**data)


@lru_cache
def board(text: str) -> Board:
    data = load(text)
    return Board(**data | {"columns": tuple(Column(**_with_tuples(column)) for column in data["columns"])})


def _with_tuples(data: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in data.items()}


def typed(shape: Any, value: Any) -> Any:
    """A JSON value as the dataclass, enum or tuple that was stored."""
    if value is None or shape in (str, int, float, bool):
        return value
    if isinstance(shape, UnionType):
        return typed(get_args(shape)[0], value)
    if get_origin(shape) is tuple:
        return tuple(typed(get_args(shape)[0], element) for element in value)
    if isinstance(shape, type) and is_dataclass(shape):
        return shape(**{f.name: typed(f.type, value[f.name]) for f in fields(shape) if f.name in value})
    return shape(value) if isinstance(shape, type) and issubclass(shape, Enum) else value
