"""Taking back what an agent has committed and cannot push. Nothing that was pushed is rewritten."""

from collections.abc import Sequence

from mustered.code.task_clones.clones import Clone


def discard(clone: Clone, development: str, paths: Sequence[str]) -> None:
    """Put files back as someone pushed them to the task's branch, or else as the development branch has them."""
    upstream = clone.run("merge-base", "HEAD", f"refs/remotes/origin/{development}")
    is_pushed, pushed = clone.attempt("merge-base", "HEAD", f"refs/remotes/origin/{clone.kept.branch}")
    for path in (f":(literal){path}" for path in paths):
        has_own = is_pushed and _differs(clone, f"{upstream}...{pushed}", path=path)
        source = pushed if has_own and _differs(clone, "--cached", pushed, path=path) else upstream
        if _differs(clone, "--cached", source, path=path):
            clone.run("restore", f"--source={source}", "--staged", "--worktree", "--", path)


def filter_anew(clone: Clone, development: str) -> None:
    """Git runs a filter only on a file that has changed, and its rule may be newer than the file."""
    changed = ("--cached", "--merge-base", f"refs/remotes/origin/{development}", "--")
    if paths := clone.run("diff", "--name-only", "-z", "--diff-filter=d", *changed):
        pathspecs = "".join(f":(literal){path}\0" for path in paths.split("\0") if path)
        clone.run("add", "--renormalize", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=pathspecs)


def squash(clone: Clone, message: str) -> None:
    """Replace the unpushed commits with one. It is a merge where they held one."""
    listed = clone.run("rev-list", "--boundary", "HEAD", "--not", "--remotes=origin", "--").split()
    if not (edge := [line[1:] for line in listed if line.startswith("-")]):
        return
    parents = clone.run("merge-base", "--independent", *edge).split()
    own = clone.attempt("merge-base", "HEAD", f"refs/remotes/origin/{clone.kept.branch}")[1]
    options = [option for parent in sorted(parents, key=own.__ne__) for option in ("-p", parent)]
    is_empty = len(parents) == 1 and not _differs(clone, parents[0], "HEAD", path=".")
    commit = parents[0] if is_empty else clone.run("commit-tree", *options, "HEAD^{tree}", stdin=f"{message.strip()}\n")
    clone.run("update-ref", "-m", "squash", "HEAD", commit)


def _differs(clone: Clone, *sides: str, path: str) -> bool:
    return bool(clone.run("diff", "--name-only", *sides, "--", path))
