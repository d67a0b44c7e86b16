"""SQL lives with its table. Other code calls a named query, or combines typed conditions."""

import ast
import re
from pathlib import Path

import pytest

import mustered

SOURCE = Path(mustered.__file__).parent
HOMES = ("store/state/", "store/index/", "store/conditions.py", "store/disk/sqlite.py", "insights/ledger.py")
SQL = re.compile(
    r"\b(SELECT |(INSERT|REPLACE) (OR \w+ )?INTO\b|UPDATE \w+ SET\b|DELETE FROM\b|CREATE (TABLE|INDEX)\b|PRAGMA \w"
    r"|SAVEPOINT \w|ORDER BY\b|(IS|NOT) NULL\b|(IN|EXISTS) \(|json_(each|extract)\()|\w ([!<>]?=|[<>]|LIKE|GLOB) \?"
)


def is_sql(node):
    match node:
        case ast.Attribute(attr="execute" | "executemany" | "executescript" | "sql"):
            return True
        case ast.Call(func=ast.Name(id="Condition") | ast.Attribute(attr="Condition")):
            return any(isinstance(given, ast.Constant | ast.JoinedStr) for given in node.args)
        case ast.Constant(value=str(text)):
            return bool(SQL.search(text))
    return False


def lines_with_sql(source):
    return sorted({node.lineno for node in ast.walk(ast.parse(source)) if is_sql(node)})


def test_only_the_modules_of_tables_hold_sql():
    names = [str(file.relative_to(SOURCE)) for file in SOURCE.rglob("*.py")]
    others = [name for name in names if not name.startswith(HOMES)]
    assert "cli/main.py" in others
    assert [f"{name}:{line}" for name in others for line in lines_with_sql((SOURCE / name).read_text())] == []


@pytest.mark.parametrize(
    "code",
    [
        "session.state.execute(query)",
        "db.executemany(query, rows)",
        'Condition("is_agent")',
        'conditions.Condition(f"open AND {more}")',
        "find(db, where.sql)",
        'QUERY = f"SELECT {columns} FROM runs"',
        'view.items("assignee = ?", handle)',
        'READY = "ended NOT NULL"',
    ],
)
def test_each_form_of_sql_is_found(code):
    assert lines_with_sql(f"import sqlite3\n{code}") == [2]
