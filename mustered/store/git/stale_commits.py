"""Putting back actions that a stalled `git commit` reverted by committing an index it had read before them."""

from mustered.model.errors import UncommittedEdit
from mustered.model.members import SYSTEM
from mustered.model.names import new_id
from mustered.store.disk.disk_errors import Unfinished
from mustered.store.git import checkouts, commit_messages
from mustered.store.git.checkout_updates import versions_on_disk
from mustered.store.git.commit_messages import Line
from mustered.store.git.objects import Blob, Identity, Objects
from mustered.store.git.publish import publish
from mustered.store.workspace import Workspace

_COMMITS_TO_LOOK_BACK = 30
_STALL_SECONDS = 60


def put_back(workspace: Workspace) -> None:
    """The sign is a commit that exactly reverts actions while the files on disk still hold their result."""
    objects, head = Objects(workspace.git_dir), workspace.head()
    reverted = _reverted(objects, head)
    checkout = checkouts.find(workspace) if reverted else None
    if checkout is None:
        return
    try:
        on_disk = versions_on_disk(objects, checkout, reverted)
    except UncommittedEdit:
        return
    if any(on_disk.get(path) != blob for path, blob in reverted.items()):
        return
    message = commit_messages.compose(
        [Line("Repair", "put back what a commit with a stale index reverted")], new_id(16)
    )
    author = Identity(SYSTEM.name, SYSTEM.commit_email)
    commit = objects.build_commit(objects.build_tree(head, reverted), [head], message, author, workspace.clock())
    try:
        publish(workspace, objects, head, commit)
    except Unfinished as error:  # The write that was to follow is not recorded, so its caller may repeat it.
        raise (error.__cause__ or error) from None


def _reverted(objects: Objects, head: str) -> dict[str, Blob | None]:
    """The files of the latest actions, as those left them, if the hand-made commit after them undid them."""
    line = [head]
    while len(line) < _COMMITS_TO_LOOK_BACK and not _is_action(objects, line[-1]):
        parents = objects.parents(line[-1])
        if len(parents) != 1:
            return {}
        line += parents
    if len(line) < 2:
        return {}
    suspect, latest = line[-2:]
    hand_made = objects.commit(suspect)
    if (
        "This reverts commit" in hand_made.message
        or hand_made.author.time > objects.commit(latest).commit_time + _STALL_SECONDS
    ):
        return {}
    before, reverted = latest, {}
    for _ in range(_COMMITS_TO_LOOK_BACK):
        if not _is_action(objects, before) or len(parents := objects.parents(before)) != 1:
            break
        before = parents[0]
        deltas = list(objects.diff(before, latest))
        if deltas and all(objects.blob(c, d.path) == d.old for d in deltas for c in (suspect, head)):
            reverted = {delta.path: delta.new for delta in deltas}
    return reverted


def _is_action(objects: Objects, commit: str) -> bool:
    return commit_messages.own_action(objects.commit(commit).message) is not None
