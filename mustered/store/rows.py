"""Typed values to and from the index's rows."""

import json
import sqlite3
from dataclasses import asdict, is_dataclass
from typing import Any

from mustered.model.boards import Board, Column, Stage
from mustered.model.items import Item, ItemType, Priority
from mustered.model.members import Member, Role
from mustered.model.names import ItemName

ITEM_COLUMNS = "items.status, items.stage, items.data"


def dump(value: Any) -> str:
    return json.dumps(asdict(value) if is_dataclass(value) and not isinstance(value, type) else value)


def dump_item(item: Item) -> str:
    written = {key: value for key, value in vars(item).items() if value and key not in ("status", "stage")}
    return json.dumps(written | {"name": list(vars(item.name).values()), "rank": item.rank}, ensure_ascii=False)


def item(row: sqlite3.Row) -> Item:
    data = _with_tuples(json.loads(row["data"]))
    data |= {"name": ItemName(*data["name"]), "type": ItemType(data["type"])}
    if "priority" in data:
        data["priority"] = Priority(data["priority"])
    return Item(**data, status=row["status"], stage=Stage(row["stage"]))


def member(text: str) -> Member:
    data = _with_tuples(json.loads(text))
    data["role"] = Role(data["role"])
    return Member(**data)


def board(text: str) -> Board:
    data = json.loads(text)
    return Board(**data | {"columns": tuple(Column(**_with_tuples(column)) for column in data["columns"])})


def _with_tuples(data: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in data.items()}
