"""The table in which the MCP SDK keeps connectors' tokens. The SDK's store cannot list its own keys."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import Any


def unexpired(file: Path) -> dict[Any, float]:
    """When each expires, by the text of its key, which the store takes for the key itself."""
    with closing(sqlite3.connect(file)) as db:
        return dict(db.execute("SELECT key, expires_at FROM entries WHERE expires_at > ?", (time.time(),)))
