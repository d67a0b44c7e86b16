"""Which of an item's landings still stand, and handing it back to its author once a revert has landed."""

from contextlib import suppress

from mustered.code.mirrors.mirror import Mirror
from mustered.code.pulls import landed_commits, repository_events, repository_refresh
from mustered.code.task_clones import clones
from mustered.model.code import Outcome, Pull
from mustered.model.errors import Conflict, Refused, Unreachable
from mustered.model.forges import PullState
from mustered.model.items import Item
from mustered.model.members import SYSTEM
from mustered.store.disk.sqlite import atomic
from mustered.store.state import repositories
from mustered.store.state.repositories import REVERTED


def pulls_of(mirror: Mirror, item: Item) -> list[Pull]:
    """Its own in this repository, newest first."""
    linked = repositories.pulls_of(mirror.session.state, item.id)
    return [pull for pull in linked if pull.repository == mirror.repository.id and not pull.is_release]


def standing_landings(mirror: Mirror, item: Item) -> list[Pull]:
    """Those on the development branch, newest first. A revert takes back the one that it names, and all before it."""
    objects, development = mirror.objects, mirror.repository.development
    merged = [pull for pull in pulls_of(mirror, item) if pull.state is PullState.MERGED]
    present = [pull for pull in merged if not mirror.lacks(development, pull.landed_as)]
    undone = [pull.reverts for pull in present if pull.reverts and objects.has(pull.reverts)]
    found = [p for p in present if not (p.reverts or any(objects.is_ancestor(p.landed_as, each) for each in undone))]
    return sorted(found, key=lambda pull: sum(objects.is_ancestor(pull.landed_as, each.landed_as) for each in found))


def is_due(mirror: Mirror) -> bool:
    return bool(_due(mirror))


def reopen_all(mirror: Mirror) -> None:
    """It expects the mirror to be held. What it cannot finish stays due, and each step can be repeated."""
    session = mirror.session
    for revert in _due(mirror):
        with suppress(Unreachable, Conflict):
            if mirror.lacks(revert.base, revert.landed_as):
                mirror.fetch()
            items = repository_refresh.linked(session, revert)
            sequel = _bring_back(mirror, items[0], revert) if items else ""
            why = repository_events.quoted(revert.body) or "\n\nNo reason was given."
            text = f"{revert.author} took this back out of {revert.base}, with {revert.name}.{why}\n\n{sequel}"
            with atomic(session.state):
                repository_refresh.take_in(mirror)  # First, so that nothing in the revert's commits closes it again.
                repository_events.about(session, revert, "reverted", Outcome.REOPEN, text, lasting=True)
                REVERTED.delete(session.state, revert.key)
            repository_events.tell_all(session)


def _due(mirror: Mirror) -> list[Pull]:
    db, repository = mirror.session.state, mirror.repository.id
    numbers = (number for key, number in REVERTED.all(db).items() if key.startswith(f"{repository} "))
    return [pull for number in numbers if (pull := repositories.get_pull(db, repository, number))]


def _bring_back(mirror: Mirror, item: Item, revert: Pull) -> str:
    """Git counts the old commits as merged, so the task's branch gets a new one with their change.

    Returns what the author must know."""
    if mirror.lacks(revert.base, revert.landed_as):
        return f"{revert.base} has been rewritten since, so look whether it has the change."
    objects, branch = mirror.objects, clones.branch_of(mirror, item)
    before, after = landed_commits.stretch(mirror, revert)
    by_hand = f"To get it back, merge {revert.base} and run `git diff {after[:10]} {before[:10]} | git apply -3`."
    last = next((pull for pull in pulls_of(mirror, item) if pull.landed_as == revert.reverts), revert)
    reviewed = last.carried or last.head_commit
    tip = mirror.tip(branch) or (reviewed if objects.has(reviewed) else after)
    # The branch may be merged, squashed, or have commits of its own since.
    if objects.is_ancestor(tip, after):
        since, parents = tip, [after]
    elif objects.is_ancestor(after, tip):
        since, parents = after, [tip]
    elif objects.is_ancestor(reviewed, tip):
        since, parents = reviewed, [tip, after]
    else:
        return by_hand
    index = objects.repo.merge_trees(since, before, tip)
    if index.conflicts:
        return by_hand
    tree = index.write_tree(objects.repo)
    if parents != [tip] or tree != objects.commit(tip).tree_id:
        author = mirror.session.view.members.get(last.author, SYSTEM)
        commit = mirror.commit(str(tree), parents, f"Bring back the change of {item.ref}\n", author)
        try:
            if not mirror.push(commit, branch):
                mirror.fetch()
                raise Conflict(f"{branch} has moved")
        except Refused:
            return by_hand
    return f"The branch {branch} has the change again. Mend it there, and open a new pull request."
