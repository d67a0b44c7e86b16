"""Rewriting a task's branch in its clone: taking back what cannot be pushed, and leaving what a force-push dropped.

No branch of the repository is ever forced."""

from collections.abc import Sequence

from mustered.code.mirrors import dropped_commits
from mustered.code.mirrors.mirror import Mirror
from mustered.code.pulls import repository_refresh
from mustered.code.task_clones import submodules
from mustered.code.task_clones.clones import Clone
from mustered.model.code import TASK_BRANCHES
from mustered.model.errors import Refused
from mustered.model.forges import PullState
from mustered.store.state import repositories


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


def rebuild(clone: Clone, mirror: Mirror, lost: set[str]) -> str:
    """Take the task's own changes off the `lost` commits, as one commit.

    It expects a clean clone and a held mirror, and returns what the agent must know."""
    old, pushed = clone.run("rev-parse", "HEAD"), mirror.tip(clone.kept.branch)
    development = mirror.require(mirror.repository.development)
    is_spoilt = bool(pushed and mirror.dropped.held_by(pushed))
    onto = pushed if pushed and not is_spoilt else development
    branch = _fresh_branch(clone, mirror, old) if is_spoilt else clone.kept.branch
    own = "".join(f"{line}\n" for line in (old, *(f"^{commit}" for commit in (*lost, onto, development))))

    submodules.empty(clone.machine, clone.spot)
    # The branch moves last, so a rebuild that is cut off loses nothing.
    clone.run("checkout", "--quiet", "--detach", onto)
    left_out = _apply(clone, old, own)
    if not clone.is_clean():
        message = clone.run("log", "--reverse", "--no-merges", "--format=%B", "--stdin", stdin=own)
        clone.run("commit", "--quiet", "--cleanup=whitespace", "--file=-", stdin=message or clone.kept.ref)
    said = f"Your branch held {dropped_commits.in_words(lost)}, so only your other changes were kept."
    if left_out:
        clone.run("branch", "--force", aside := f"left/{old[:12]}", old)
        said += f" Those to {', '.join(left_out)} did not apply: make them again. The local branch {aside} has them."
    clone.run("checkout", "--quiet", "-B", branch)
    if is_spoilt:
        _move_on(clone, mirror, branch)
        said += f" The task goes on in {branch}: push it, and open its pull request."
    clone.save(mirror)
    return said


def _apply(clone: Clone, old: str, own: str) -> list[str]:
    """Returns the files that conflict. They stay as they are, since a conflict's other side holds what was dropped."""
    listed = clone.run("rev-list", "--boundary", "--stdin", stdin=own).split()
    if not (edge := [line[1:] for line in listed if line.startswith("-")]):
        return []
    bases = clone.run("merge-base", "--independent", *edge).split()
    merge = ("merge-recursive", *bases, "--", "HEAD", old)
    if clone.attempt(*merge)[0]:
        return []
    if not (unmerged := clone.run("diff", "--name-only", "-z", "--diff-filter=U").strip("\0")):
        clone.run("checkout", "--quiet", clone.kept.branch)
        raise Refused(f"the changes of {old[:10]} cannot be put on the rewritten history", hint="ask a person")
    paths = unmerged.split("\0")
    clone.run("add", "--all")
    pathspecs = "".join(f":(literal){path}\0" for path in paths)
    options = ("--source=HEAD", "--staged", "--worktree", "--pathspec-from-file=-", "--pathspec-file-nul")
    clone.run("restore", *options, stdin=pathspecs)
    return paths


def _fresh_branch(clone: Clone, mirror: Mirror, old: str) -> str:
    name = f"{TASK_BRANCHES}{clone.kept.ref}-{clone.kept.item_id}"
    return f"{name}-{old[:7]}" if mirror.tip(name) else name


def _move_on(clone: Clone, mirror: Mirror, branch: str) -> None:
    earlier = clone.kept.branch
    clone.note(branch=branch)
    clone.run("update-ref", "--stdin", stdin=f"delete refs/heads/{earlier}\ndelete refs/remotes/origin/{earlier}\n")
    for pull in repositories.open_pulls(mirror.session.state, mirror.repository.id):
        if pull.head == earlier:
            mirror.forge.close_pull(pull.number)
            repository_refresh.end(mirror, pull, PullState.CLOSED)
