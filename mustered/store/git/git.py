"""The one place that runs the git program."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from pathlib import Path

from mustered.model.errors import MusteredError
from mustered.model.words import counted
from mustered.store.disk import wait_limits
from mustered.store.git import git_processes

# Anything else that starts with GIT_ can point git at another repository, index or author, as inside a hook.
_INHERITED = (
    *("GIT_ASKPASS", "GIT_SSH", "GIT_SSL_", "GIT_HTTP_", "GIT_PROXY_", "GIT_ALLOW_PROTOCOL"),
    *("GIT_CONFIG_", "GIT_EXEC_PATH", "GIT_CEILING_DIRECTORIES", "GIT_TEMPLATE_DIR"),
)
_FIXED = {
    "LC_ALL": "C",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    # A new repository gets the formats that libgit2 opens, whatever this git or its user prefers.
    "GIT_DEFAULT_HASH": "sha1",
    "GIT_DEFAULT_REF_FORMAT": "files",
}
_PLAIN_PATHS = ("-c", "core.quotePath=false")
"""Otherwise git prints every letter outside ASCII in a path as octal bytes."""
HOOK_EVENTS = (
    *("pre-commit", "pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-commit", "post-merge"),
    *("post-checkout", "post-index-change", "reference-transaction", "pre-auto-gc", "pre-push"),
    *("pre-receive", "update", "push-to-checkout", "post-receive", "post-update"),
)
"""Newer gits also take hooks from the config, which `core.hooksPath` does not stop."""
NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}", *(p for e in HOOK_EVENTS for p in ("-c", f"hook.{e}.enabled=false")))
NETWORK_SECONDS = 120
_REMOTE_COMMANDS = ("fetch", "push", "ls-remote", "lfs", "cat-file")
"""A partial clone fetches what `cat-file` asks for."""


class GitFailed(MusteredError):
    code = "git_failed"

    def __init__(self, command: str, output: str) -> None:
        super().__init__(f"git {command} failed: {output}")
        self.output = output


def unsupported(git_dir: Path, cause: str) -> MusteredError:
    return MusteredError(
        f"libgit2 cannot open {git_dir}: it uses {cause}",
        hint="keep the board in a repository of its own, made with git's default sha1 and files formats",
    )


def attempt(
    cwd: Path,
    *args: str,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    prefix: Sequence[str] = (),
) -> subprocess.CompletedProcess[bytes]:
    """Run git, whatever its exit status. A `prefix` is the sandbox that it runs in.

    Give a `timeout` wherever it may hang, as on the network."""
    if NO_HOOKS[1] in args:
        args = (*(part for switch in hook_switches(cwd, prefix) for part in ("-c", f"{switch}=false")), *args)
    result = _attempt(cwd, args, stdin, env, timeout, prefix)
    # What a sandbox holds is not this process's to tidy.
    if result.returncode and b".lock': File exists" in result.stderr and not prefix:
        from mustered.store.git import stale_locks

        git_dir = Path(run(cwd, "rev-parse", "--path-format=absolute", "--git-common-dir")).resolve()
        if stale_locks.remove(git_dir, os.fsdecode(result.stderr)):
            return _attempt(cwd, args, stdin, env, timeout, prefix)
    return result


def _attempt(
    cwd: Path,
    args: tuple[str, ...],
    stdin: bytes,
    env: Mapping[str, str] | None,
    timeout: float | None,
    prefix: Sequence[str],
) -> subprocess.CompletedProcess[bytes]:
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(_INHERITED)}
    argv = [*prefix, "git", "-C", str(cwd), *_PLAIN_PATHS, *_admitting(cwd), *args]
    variables = {**inherited, **_FIXED, **(env or {})}
    try:
        if timeout is None:
            return subprocess.run(argv, input=stdin, capture_output=True, env=variables, check=False)
        command, wait = _command(args), wait_limits.Wait(timeout)
        if command == "push" or timeout > NETWORK_SECONDS:  # Such as a first fetch, which may outlast any client.
            wait_limits.land()
        # Work in a checkout is given its time whatever happens, since it would be left half done.
        is_over = wait.is_over if command in _REMOTE_COMMANDS else lambda: wait.seconds >= timeout
        if result := git_processes.run(argv, stdin, variables, is_over):
            return result
    except FileNotFoundError:
        raise MusteredError("git is not installed", hint="install it from https://git-scm.com") from None
    raise GitFailed(command, f"no answer within {counted(round(max(wait.seconds, 1)), 'second')}")


def hook_switches(cwd: Path, prefix: Sequence[str] = ()) -> list[str]:
    """Git 2.54 alone cannot turn off an event's hooks, so there each hook that a config names is turned off."""
    if version() != (2, 54):
        return []
    listed = attempt(cwd, "config", "-z", "--name-only", "--get-regexp", r"^hook\..+\.event$", prefix=prefix).stdout
    return sorted({f"{key.removesuffix('.event')}.enabled" for key in os.fsdecode(listed).split("\0") if key})


def run(
    cwd: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, timeout: float | None = None
) -> str:
    result = attempt(cwd, *args, stdin=stdin, env=env, timeout=timeout)
    if result.returncode:
        raise GitFailed(_command(args), (result.stderr or result.stdout).decode(errors="replace").strip())
    return os.fsdecode(result.stdout).removesuffix("\n")


def _admitting(cwd: Path) -> tuple[str, ...]:
    """Under `safe.bareRepository=explicit`, gits before 2.45 take a checkout's own .git for a bare repository."""
    return ("-c", "safe.bareRepository=all") if cwd.name == ".git" or cwd.match(".git/worktrees/*") else ()


def _command(args: tuple[str, ...]) -> str:
    return next(arg for arg in args if not arg.startswith("-") and "=" not in arg)


@cache
def version() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", run(Path(os.sep), "version"))[:2]))


def durably() -> tuple[str, str]:
    """By default git syncs no loose object, and a branch that is synced may come to point at one."""
    return "-c", "core.fsync=committed" if version() >= (2, 36) else "core.fsyncObjectFiles=true"


def note(git_dir: Path, message: str, time: datetime, parent: str | None = None) -> str:
    """A commit with no files. Without a parent, nothing keeps the one that it replaces."""
    who = f"Mustered <mustered@localhost> {int(time.timestamp())} +0000"
    after = f"parent {parent}\n" if parent else ""
    text = f"tree {run(git_dir, *durably(), 'mktree')}\n{after}author {who}\ncommitter {who}\n\n{message}\n"
    return run(git_dir, *durably(), "hash-object", "-w", "-t", "commit", "--stdin", stdin=text.encode())


def config(cwd: Path) -> dict[str, str]:
    """Every setting in force there. A key without a value is true."""
    entries = (entry.partition("\n") for entry in run(cwd, "config", "-z", "--list").split("\0") if entry)
    return {key: value if has_value else "true" for key, has_value, value in entries}


def settings(values: Sequence[tuple[str, str]]) -> dict[str, str]:
    """As variables, which other users of the machine cannot see. Those that this process was given still apply."""
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    env = {"GIT_CONFIG_COUNT": str(first + len(values))}
    for n, (key, value) in enumerate(values, first):
        env |= {f"GIT_CONFIG_KEY_{n}": key, f"GIT_CONFIG_VALUE_{n}": value}
    return env


def is_true(value: str | None) -> bool:
    return (value or "").lower() in ("true", "yes", "on", "1")


def merge_lines(base: str, ours: str, theirs: str) -> tuple[str, bool]:
    """Merge three texts by lines. Where they conflict, ours wins and the result is not clean."""
    text, clean = merge_with_markers(base.encode(), ours.encode(), theirs.encode())
    if not clean:
        text, _ = merge_with_markers(base.encode(), ours.encode(), theirs.encode(), "--ours")
    return text.decode(), clean


def merge_with_markers(base: bytes, ours: bytes, theirs: bytes, *options: str) -> tuple[bytes, bool]:
    from mustered.store.disk import temporary_folders

    with temporary_folders.folder() as folder:
        for side, data in (("base", base), ("ours", ours), ("theirs", theirs)):
            (folder / side).write_bytes(data)
        result = attempt(folder, "merge-file", "--stdout", *options, "ours", "base", "theirs")
    if result.returncode > 127:
        raise GitFailed("merge-file", result.stderr.decode(errors="replace").strip())
    return result.stdout, result.returncode == 0
