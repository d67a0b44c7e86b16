"""The numbers that a board's items, tombstones and loose files hold, or held earlier in its history."""

from mustered.store.index.snapshot import Snapshot


def highest(view: Snapshot, board: str) -> int:
    sources = ("items WHERE ref = ?1 || '-' || number AND", "files WHERE +kind != 'loose_item' AND", "trail WHERE")
    queries = (f"SELECT number FROM {source} board = ?1 ORDER BY number DESC LIMIT 1" for source in sources)
    return max((row[0] or 0 for query in queries for row in view.db.execute(query, (board,))), default=0)


def is_free(view: Snapshot, board: str, number: int, but_for: str, *, loose_too: bool) -> bool:
    where = "board = ?1 AND number = ?2 AND path != ?3"
    query = (
        f"SELECT 1 FROM items WHERE {where} AND ref = ?1 || '-' || number UNION ALL "
        f"SELECT 1 FROM files WHERE {where} AND (?4 OR kind != 'loose_item') UNION ALL "
        f"SELECT 1 FROM trail WHERE {where}"
    )
    return not view.db.execute(query, (board, number, but_for, loose_too)).fetchone()
