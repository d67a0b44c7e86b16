"""Which commits of its base branch a merged pull request became."""

from typing import TYPE_CHECKING

from mustered.code.mirrors.mirror import Mirror
from mustered.model.code import Pull

if TYPE_CHECKING:
    import pygit2


def was_merged_by_hand(pull: Pull) -> bool:
    """With plain git, so that nobody said which commit it became."""
    return pull.merge_commit in (None, pull.head_commit) or not (pull.url or pull.merged_by)


def stretch(mirror: Mirror, pull: Pull) -> tuple[str, str]:
    """The commits before and after its change alone. It was merged, squashed or rebased, and the mirror has that."""
    objects, after = mirror.objects, pull.merge_commit
    if after is None or was_merged_by_hand(pull):
        return pull.base_commit, pull.head_commit
    if len(parents := objects.parents(after)) != 1:
        return next(iter(parents), after), after
    own = list(map(_identity, objects.commits(pull.head_commit, after))) if objects.has(pull.head_commit) else []
    before = after
    while len(objects.parents(before)) == 1 and (copied := _identity(objects.commit(before))) in own:
        own.remove(copied)
        before = objects.parents(before)[0]
    return (parents[0] if before == after else before), after


def _identity(commit: "pygit2.Commit") -> tuple[int, bytes]:
    """What a rebase keeps."""
    return commit.author.time, commit.raw_message.strip()
