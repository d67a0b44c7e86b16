"""A remote whose branch holds no board, as when its host started it with a README."""

import re

from mustered.files import paths
from mustered.model.errors import Refused
from mustered.store.git.commit_messages import Line
from mustered.store.git.objects import Objects
from mustered.store.git.remotes import Remote
from mustered.store.transaction import Transaction

_STARTER = re.compile(r"(?:README|LICEN[CS]E|UNLICENSE|COPYING)(?:\.\w+)?|\.gitignore", re.IGNORECASE)


def is_starter(remote: Remote, tip: str) -> bool:
    """Whether it holds only what a host puts in a new repository. One with other work and no board is refused."""
    objects = Objects(remote.workspace.git_dir)
    if objects.blob(tip, paths.SETTINGS) or objects.merge_base(remote.workspace.head(), tip):
        return False
    if other := next((delta.path for delta in objects.diff(None, tip) if not _STARTER.fullmatch(delta.path)), None):
        raise Refused(
            f"{remote.label} holds no board, but other work, such as {other}. Nothing was changed there or here",
            hint="make an empty repository for the board, and set that as its remote",
        )
    return True


def join(tx: Transaction, remote: Remote, tip: str) -> str:
    """Makes the remote's history part of the board's, so that no push is forced. Returns what it did."""
    theirs = {delta.path: delta.new for delta in tx.objects.diff(None, tip)}
    added = {path: blob for path, blob in theirs.items() if not tx.objects.blob(tx.base, path)}
    line = Line("Sync", f"join {remote.label}, which had no board")
    tx.advance(tx.compose(tx.objects.build_tree(tx.base, added), [tx.base, tip], [line]))
    kept = [f"Kept its {', '.join(added)}"] * bool(added)
    replaced = [f"Its {path} gave way to the board's, and stays in history" for path in theirs if path not in added]
    return ". ".join([f"Joined {remote.label}, which had no board", *kept, *replaced])
