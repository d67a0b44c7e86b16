"""git-crypt keeps its keys in a worktree's own git directory, so `unlock` leaves the board's checkout locked."""

import os
from contextlib import suppress
from pathlib import Path

from mustered.store.git import git

_FOLDER = "git-crypt"


def exist(git_dir: Path) -> bool:
    with suppress(OSError):  # Another user of a shared repository may not look.
        return any((git_dir / _FOLDER / "keys").iterdir())
    return False


def share(git_dir: Path, own_dir: Path, root: Path) -> None:
    """Give a worktree the clone's keys, and decrypt its files as `unlock` would have."""
    if own_dir == git_dir or not exist(git_dir):
        return
    with suppress(OSError):  # It has keys already, or cannot be written.
        (own_dir / _FOLDER).symlink_to(os.path.relpath(git_dir / _FOLDER, own_dir))
        if not (own_dir / "index.lock").exists():
            _decrypt(root)


def _decrypt(root: Path) -> None:
    from mustered.store.git.objects import GIT_CRYPT, blob_id

    sealed = []
    for entry in filter(None, git.run(root, "ls-files", "--stage", "-z").split("\0")):
        details, _, path = entry.partition("\t")
        if not path.endswith(".md") and (root / path).is_file():
            data = (root / path).read_bytes()
            sealed += [path] if data.startswith(GIT_CRYPT) and blob_id(data) in details else []
    for path in sealed:
        os.utime(root / path, (0, 0))  # Git skips a file that looks as it did.
    names = os.fsencode("\0".join(sealed))
    # A file whose key is another one is then written as it is stored. Otherwise git would remove it, and fail.
    required = [key for key in git.config(root) if key.startswith(f"filter.{_FOLDER}") and key.endswith(".required")]
    lenient = git.settings([(key, "false") for key in required])
    git.attempt(root, *git.NO_HOOKS, "checkout-index", "--force", "--index", "-z", "--stdin", stdin=names, env=lenient)
