"""Checking a pull request out in a person's own clone, with their remotes and credentials. It forces nothing."""

from itertools import count
from pathlib import Path

from mustered.code.mirrors.submodule_addresses import place
from mustered.files import paths
from mustered.model.errors import NotFound, Refused, Unreachable
from mustered.model.frozen import frozen
from mustered.model.words import counted, some_of
from mustered.store import workspace_discovery
from mustered.store.git import git
from mustered.store.git.checkouts import Checkout, branch_of
from mustered.store.git.remotes import cause_in

_ELSEWHERE = "run this in your clone of the code, or name that folder with --into"


@frozen
class Source:
    url: str
    """The repository's address, as the server knows it."""
    branch: str
    commit: str
    is_open: bool
    """The branch of one that has ended may be gone, or hold later work."""


@frozen
class CheckedOut:
    folder: str
    branch: str
    commit: str
    notes: list[str]


def find(*folders: Path) -> Checkout:
    """The first that is a checkout of something other than a board."""
    for folder in folders:
        found = workspace_discovery.repository(folder)
        if found and found.root and not (found.root / paths.SETTINGS).is_file():
            return Checkout(found.root, found.git_dir)
    raise NotFound(f"{folders[-1].resolve()} is not a clone of the code", hint=_ELSEWHERE)


def check_out(clone: Checkout, source: Source, *, may_prompt: bool) -> CheckedOut:
    """No hook runs, since a hook may be a file of the pull request."""
    root = clone.root
    _check_idle(clone)
    if _is_at(root, source.url):
        remote, tip = None, source.commit
    else:
        remote, tip = _fetch(root, source, may_prompt=may_prompt)
    tracked = f"refs/remotes/{remote}/{source.branch}" if remote and source.is_open else None
    branch = _free_branch(root, source.branch, tip, tracked)
    _switch(clone, branch, tip)
    if tracked and not _ask(root, "config", f"branch.{branch}.remote"):
        git.run(root, "config", f"branch.{branch}.remote", str(remote))
        git.run(root, "config", f"branch.{branch}.merge", f"refs/heads/{source.branch}")

    notes = []
    if branch != source.branch:
        notes.append(f"Your {source.branch} has commits that the pull request lacks, so it stays as it was.")
    if own := int(git.run(root, "rev-list", "--count", f"{tip}..HEAD")):
        notes.append(f"It also has {counted(own, 'commit')} of yours, not pushed.")
    if changed := _changed(root):
        notes.append(f"Your uncommitted changes to {some_of(changed)} are still there.")
    if remote is None and source.is_open:
        notes.append("Agents push to this very folder, and cannot while their branch has uncommitted changes here.")
    return CheckedOut(str(root), branch, git.run(root, "rev-parse", "HEAD"), notes)


def _check_idle(clone: Checkout) -> None:
    if operation := clone.operation():
        raise Refused(f"{clone.root} is in the middle of a {operation}", hint="finish or abort that first")
    if not branch_of(clone.git_dir) and _ask(clone.root, "rev-list", "-1", "HEAD", "--not", "--glob=refs/*"):
        raise Refused(f"{clone.root} is at a commit that no branch has", hint="keep it first with: git branch NAME")


def _fetch(root: Path, source: Source, *, may_prompt: bool) -> tuple[str, str]:
    """The remote and its tip. A repository has many addresses, so any remote will do that has the very commit."""
    remotes = git.run(root, "remote").split()
    named = [name for name in remotes if place(git.run(root, "remote", "get-url", "--", name)) == place(source.url)]
    trouble = ""
    for name in named or remotes:
        if not source.is_open and _ask(root, "rev-parse", "--verify", f"{source.commit}^{{commit}}"):
            return name, source.commit
        ref = f"refs/remotes/{name}/{source.branch}" if source.is_open else source.commit
        wanted = f"+refs/heads/{source.branch}:{ref}" if source.is_open else ref
        options, env = ("--quiet", "--no-tags", "--recurse-submodules=no"), {"GIT_TERMINAL_PROMPT": f"{may_prompt:d}"}
        fetched = git.attempt(root, *git.NO_HOOKS, "fetch", *options, "--", name, wanted, env=env)
        if fetched.returncode:
            trouble = f"{name}: {cause_in(fetched.stderr.decode(errors='replace'))}"
        elif named or _holds(root, ref, source.commit):
            return name, git.run(root, "rev-parse", ref)
    if named:
        raise Unreachable(f"{source.branch} cannot be fetched from {trouble}", hint="check that `git fetch` works")
    raise NotFound(
        f"no remote of {root} has {source.branch} of {source.url}" + (f" ({trouble})" if trouble else ""),
        hint=f"{_ELSEWHERE}; a fork needs the repository as a remote",
    )


def _free_branch(root: Path, wanted: str, tip: str, tracked: str | None) -> str:
    """After a force-push, the person's branch stays as it is, and one with a number takes its place."""
    names = (wanted if number == 1 else f"{wanted}.{number}" for number in count(1))
    return next(name for name in names if _fits(root, f"refs/heads/{name}", tip, tracked))


def _fits(root: Path, ref: str, tip: str, tracked: str | None) -> bool:
    if not _ask(root, "rev-parse", "--verify", ref) or _holds(root, tip, ref):
        return True
    # Commits on top of the tip are the person's own, unless the remote's branch once had them.
    return bool(tracked) and _ask(root, "merge-base", "--fork-point", str(tracked), ref) == tip


def _switch(clone: Checkout, branch: str, tip: str) -> None:
    """Git would overwrite an ignored file, such as `.env`, unless it is told not to."""
    root, ref = clone.root, f"refs/heads/{branch}"
    keeping = ("--quiet", "--no-overwrite-ignore")
    try:
        if branch_of(clone.git_dir) == branch:
            git.run(root, *git.NO_HOOKS, "merge", "--ff-only", "--no-autostash", *keeping, tip)
            return
        if not _holds(root, ref, tip):  # Unlike `branch -f`, this only ever moves it forward.
            git.run(root, *git.NO_HOOKS, "fetch", "--quiet", "--no-write-fetch-head", ".", f"{tip}:{ref}")
        git.run(root, *git.NO_HOOKS, "switch", "--no-guess", *keeping, "--", branch)
    except git.GitFailed as error:
        if files := [line.strip() for line in error.output.split("\n") if line.startswith("\t")]:
            text = f"checking out {branch} would overwrite your uncommitted {some_of(files)}"
            raise Refused(text, hint="commit that work or put it aside, and try again") from None
        raise Refused(f"{branch} cannot be checked out: {cause_in(error.output)}") from None


def _is_at(root: Path, url: str) -> bool:
    """Whether this is the board's repository itself, or one of its worktrees."""
    common = Path(git.run(root, "rev-parse", "--path-format=absolute", "--git-common-dir")).resolve()
    return url.startswith("/") and common in (Path(url).resolve(), Path(url, ".git").resolve())


def _changed(root: Path) -> list[str]:
    return [path for path in git.run(root, "diff", "--name-only", "-z", "HEAD", "--").split("\0") if path]


def _holds(root: Path, commit: str, ancestor: str) -> bool:
    return git.attempt(root, "merge-base", "--is-ancestor", ancestor, commit).returncode == 0


def _ask(root: Path, *args: str) -> str:
    """Empty where git's answer is no."""
    result = git.attempt(root, *args)
    return "" if result.returncode else result.stdout.decode(errors="replace").strip()
