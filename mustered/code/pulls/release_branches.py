"""A hosted release gets a branch of its own, where a pull request from the development branch would go wrong.

The forge may delete a merged pull request's branch. And after a squash or a rebase, it would offer the released changes
again, as conflicts. Nothing here changes the development or the production branch. All expect the mirror to be held."""

from contextlib import suppress

from mustered.code.mirrors import released_commits
from mustered.code.mirrors.mirror import MergeConflict, Mirror, summary
from mustered.code.pulls import repository_events, repository_refresh
from mustered.model.code import RELEASE_BRANCHES, Outcome, Pull, Repository
from mustered.model.errors import Conflict
from mustered.model.forges import PullState
from mustered.model.names import new_id
from mustered.store.state import repositories

_SUBJECTS_LISTED = 100


def open_release_of(mirror: Mirror, repository: Repository) -> Pull | None:
    pulls = repositories.open_pulls(mirror.session.state, repository.id)
    return next((pull for pull in pulls if repository.is_release(pull.head, pull.base)), None)


def new_head(mirror: Mirror, repository: Repository) -> str:
    """The branch that a new release comes from. Raises MergeConflict where it cannot be made."""
    development = repository.development
    live, tip = mirror.require(repository.production), mirror.require(development)
    if not repository.is_hosted:
        return development
    if not _keeps_history(mirror, live, tip):
        tip = _as_one_commit(mirror, repository, parent=live)
    elif not mirror.forge.deletes_when_merged(development):
        return development
    branch = f"{RELEASE_BRANCHES}{development}/{new_id()}"
    if not mirror.push(tip, branch):
        raise Conflict(f"the repository has a branch {branch} already", hint="try again")
    return branch


def follow_all(mirror: Mirror) -> None:
    for repository in mirror.boards.values():
        with suppress(MergeConflict):
            follow(mirror, repository)


def follow(mirror: Mirror, repository: Repository) -> None:
    """Make the open release ship what the development branch has, and nothing else. Raises MergeConflict."""
    pull = open_release_of(mirror, repository)
    live, tip = mirror.tip(repository.production), mirror.tip(repository.development)
    if not (pull and pull.url and live and tip and (head := mirror.tip(pull.head))):
        return
    if (mirror.forge.pull(pull.number) or pull).state is not PullState.OPEN:
        return  # It ended after it was last read, and production may have it already.
    keeps_history = _keeps_history(mirror, live, tip)
    if keeps_history and mirror.objects.is_ancestor(head, tip):
        commit = tip
    elif mirror.dropped.exist() and _is_purged(mirror, pull, repository):
        commit = None
    elif _ships_the_same(mirror, pull, live, tip, head):
        return
    elif not keeps_history and pull.head != repository.development and mirror.objects.is_ancestor(live, head):
        commit = _as_one_commit(mirror, repository, parent=head)
    else:
        commit = None
    if commit is None:
        repository_refresh.supersede(mirror, pull, new_head(mirror, repository))
    elif commit != head and mirror.push(commit, pull.head):
        repository_refresh.take_in(mirror)


def _is_purged(mirror: Mirror, pull: Pull, repository: Repository) -> bool:
    """A release that is one commit holds the content of what it stands for, though not its history."""
    if pull.head == repository.development:
        return False
    is_stale = mirror.lacks(repository.development, released_commits.carried_by(mirror, pull))
    return is_stale or bool(mirror.dropped.held_by(pull.head_commit))


def _keeps_history(mirror: Mirror, live: str, tip: str) -> bool:
    is_whole = released_commits.base(mirror, live, tip) == mirror.objects.merge_base(live, tip)
    return is_whole and mirror.forge.allows_merge_commits()


def _ships_the_same(mirror: Mirror, pull: Pull, live: str, tip: str, head: str) -> bool:
    try:
        wanted = released_commits.tree(mirror, live, tip)
    except MergeConflict as clash:
        text = f"{pull.name.capitalize()} conflicts with {pull.base}: {clash}. {how_to_resolve(pull.base)}"
        repository_events.about(mirror.session, pull, f"conflict {live}", Outcome.WAKE_OWNER, text)
        raise
    try:
        return mirror.merged_tree(live, head) == wanted
    except MergeConflict:
        return False


def how_to_resolve(production: str) -> str:
    return f"A task has to merge {production} into its branch, with update_branch, and be merged."


def _as_one_commit(mirror: Mirror, repository: Repository, parent: str) -> str:
    """It squashes, rebases and merges alike."""
    live, tip = mirror.require(repository.production), mirror.require(repository.development)
    tree = released_commits.tree(mirror, live, tip)
    new = mirror.objects.commits(tip, live, released_commits.base(mirror, live, tip) or live)[-_SUBJECTS_LISTED:]
    listed = "".join(f"- {summary(commit, merged=True).subject}\n" for commit in new)
    message = f"Release {repository.development}\n\n{listed}\n{released_commits.TRAILER}: {tip}\n"
    return mirror.commit(tree, [parent], message, mirror.session.actor)
