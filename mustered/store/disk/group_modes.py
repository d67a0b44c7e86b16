"""A repository that a group shares. Git widens the modes of what it makes there, and libgit2 and Python do not."""

import os
import re
from contextlib import suppress
from pathlib import Path

from mustered.store.disk.locks import read_text

_SETTING = re.compile(r"^\s*sharedrepository\s*=\s*(\w+)", re.IGNORECASE | re.MULTILINE)
_MODES = {
    **dict.fromkeys(("1", "true", "yes", "on", "group"), 0o660),
    **dict.fromkeys(("2", "all", "world", "everybody"), 0o664),
}


def honour(git_dir: Path) -> None:
    """Widen this process's umask by `core.sharedRepository`. Files that hold secrets have modes of their own."""
    for value in _SETTING.findall(read_text(git_dir / "config") or "")[-1:]:
        with suppress(ValueError):  # As `false` and `umask` are.
            mode = _MODES.get(value.lower()) or int(value, 8)
            os.umask(os.umask(0o077) & ~(mode | (mode & 0o444) >> 2))
