"""A routine has no id that a commit could not copy. So history says when a name has passed to another routine."""

from collections.abc import Set
from typing import TYPE_CHECKING

from mustered.agents import alerts
from mustered.automation.sentries import MEMORIES, Memory
from mustered.files import paths
from mustered.model.times import instant
from mustered.store.database import atomic, get_meta, set_meta
from mustered.store.records import Table
from mustered.store.session import Session

if TYPE_CHECKING:
    from mustered.store.objects import Objects

WEBHOOKS = Table("webhook", str)
"""By routine: when its secret was made."""
_SEEN = "routines seen"


def remembered(session: Session) -> set[str]:
    return {*WEBHOOKS.all(session.state), *(name for name, seen in MEMORIES.all(session.state).items() if seen.line)}


def forget_removed(session: Session) -> None:
    """Drop the secret and the memory of each routine that has gone. Call this before either is read or written."""
    from mustered.store.objects import Objects

    db, workspace = session.state, session.workspace.on(session.workspace.main_branch(session.view.settings))
    with atomic(db):
        seen, head, names = get_meta(db, _SEEN), workspace.head(), remembered(session)
        if seen == head:
            return
        objects = Objects(workspace.git_dir)
        for name in names - (_lasting(objects, seen, head) if names and seen and objects.has(seen) else set()):
            MEMORIES.put(db, name, Memory(since=instant(session.now)))
            if WEBHOOKS.get(db, name):
                WEBHOOKS.delete(db, name)
                text = f"The routine {name} was removed or replaced, so its webhook's secret no longer works."
                alerts.alert(session, alerts.operators(session), text, once=f"webhook {name} {head}")
        set_meta(db, _SEEN, head)


def _lasting(objects: "Objects", seen: str, head: str) -> Set[str]:
    """The routines at `head` that no commit between the two created, on either side of a rewrite."""

    def added(old: str, new: str) -> set[str]:
        places = (paths.classify(delta.path) for delta in objects.diff(old or None, new, "routines") if not delta.old)
        return {place.key for place in places if place and place.kind is paths.Kind.ROUTINE}

    def creations(tip: str, known: str) -> set[tuple[str, int]]:
        """With the author's time, by which a rebased copy is known for the same creation."""
        return {
            (name, commit.author.time)
            for commit in objects.commits(tip, known)
            for name in set.intersection(*(added(p, str(commit.id)) for p in objects.parents(str(commit.id)) or [""]))
        }

    return added("", head) - {name for name, _ in creations(head, seen) ^ creations(seen, head)}
