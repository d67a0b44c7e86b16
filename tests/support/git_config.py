"""A third of the git processes in a test would list a config that has been listed before."""

import os
from pathlib import Path

from mustered.store.git import git

_ask_git, _answers = git.config, {}


def remembered(cwd):
    """`git.config`, which asks git once for each content of the files and variables that git reads."""
    files = (Path(cwd, "config"), Path(cwd, "config.worktree"), Path.home() / ".gitconfig")
    texts = tuple(file.read_bytes() if file.is_file() else None for file in files)
    variables = tuple((name, os.environ[name]) for name in os.environ if name.startswith(("GIT_", "XDG_", "PATH")))
    reads_more = (Path.home() / ".config/git").exists() or any(b"[include" in (text or b"").lower() for text in texts)
    if texts[0] is None or reads_more or not Path(cwd, "HEAD").exists():
        return _ask_git(cwd)
    if (texts, variables) not in _answers:
        _answers[texts, variables] = _ask_git(cwd)
    return dict(_answers[texts, variables])
