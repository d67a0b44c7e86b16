"""Pushing the board, and what must not reach its remote: commits that it dropped, and secrets committed by hand."""

from mustered.model.errors import Refused
from mustered.model.input_limits import ATTACHMENT_BYTES
from mustered.store.git import board_lfs, commit_messages, filters, rewrites
from mustered.store.git.objects import Blob, Objects
from mustered.store.git.remotes import Outcome, Remote
from mustered.store.state import state
from mustered.store.state.secret_mask import Mask
from mustered.store.workspace import Workspace


def push(remote: Remote, commit: str, branch: str | None = None) -> tuple[Outcome, str]:
    """Never forced. Also returns what the remote said."""
    there = list(filter(None, (remote.tip(), remote.tip(branch))))
    _vet(remote.workspace, commit, *there)
    filters.refuse_plain(remote.workspace, commit, *there)
    board_lfs.send(remote, commit)
    return remote.set_branch(branch or remote.branch, commit)


def _vet(workspace: Workspace, commit: str, *there: str) -> None:
    """`there` are commits that the remote has."""
    objects = Objects(workspace.git_dir)
    with state.opened(workspace) as db:
        if rewrites.dropped_in(db, objects, commit, *there):
            raise Refused("it holds commits that a force-push took out of the remote", hint="make the change again")
        # An action refuses a secret before it commits.
        by_hand = [each for each in objects.commits(commit, *there) if not commit_messages.own_action(each.message)]
        mask = Mask(db) if by_hand else None
    for each in by_hand:
        for where, text in {"its message": each.message, **_added(objects, str(each.id))}.items():
            if mask and mask.stored(text) != text:
                raise Refused(
                    f"the commit {each.short_id} has a secret in {where}, so nothing was pushed",
                    hint="take it out with `git commit --amend` or `git rebase -i`, or push it yourself with git",
                )


def _added(objects: Objects, commit: str) -> dict[str, str]:
    """By path, the lines that none of its parents has."""

    def lines(blob: Blob | None) -> list[bytes]:
        is_readable = blob and blob.is_file and objects.size(blob) <= ATTACHMENT_BYTES
        return objects.data(blob).splitlines() if blob and is_readable else []

    parents, added = objects.parents(commit), {}
    for delta in objects.diff(next(iter(parents), None), commit):
        old = {line for parent in parents for line in lines(objects.blob(parent, delta.path))}
        added[delta.path] = b"\n".join(line for line in lines(delta.new) if line not in old).decode(errors="replace")
    return added
