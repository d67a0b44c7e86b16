"""Routines as the index holds them."""

import json
from collections.abc import Set
from typing import TYPE_CHECKING

from mustered.files import paths
from mustered.files.paths import Kind
from mustered.model.errors import NotFound, suggest
from mustered.model.problems import Fault, Problem
from mustered.model.routines import Routine
from mustered.store.index.derived_values import add_problems
from mustered.store.index.snapshot import Snapshot
from mustered.store.json_rows import typed

if TYPE_CHECKING:
    from mustered.store.git.objects import Objects


def defined(view: Snapshot, name: str | None = None) -> dict[str, Routine]:
    files = reversed(view.files(Kind.ROUTINE, name))
    return dict(sorted({f.key: typed(Routine, json.loads(f.data)) for f in files if f.data != "null"}.items()))


def named(view: Snapshot, name: str) -> Routine:
    if routine := defined(view, name.lower()).get(name.lower()):
        return routine
    for problem in view.problems(path=path_of(view, name.lower())):
        raise NotFound(f"{problem.path} cannot be read: {problem.message}", hint=problem.fix)
    raise NotFound(f"there is no routine “{name}”", hint=suggest(name, defined(view)))


def audit(view: Snapshot) -> None:
    """Bring up to date the problems that depend on other files. Routines are few, so all are looked at."""
    for name, routine in defined(view).items():
        path, *twins = (file.path for file in view.files(Kind.ROUTINE, name))
        agents = [member.handle for member in view.members.values() if member.is_agent]
        found = [Problem(twin, 1, Fault.DUPLICATE_ID, f"{path} has the same name", "rename one") for twin in twins]
        if routine.agent not in agents:
            text = f"the routine {name} is for “{routine.agent}”, who is not an agent"
            found.append(Problem(path, 1, Fault.UNKNOWN_ASSIGNEE, text, suggest(routine.agent, agents)))
        if routine.skill and not view.files(Kind.SKILL, routine.skill):
            text = f"the routine {name} needs the playbook {routine.skill}, which does not exist"
            found.append(Problem(path, 1, Fault.BAD_LINK, text, "write it, or remove the routine's skill"))
        stale = [(each, Fault.UNREADABLE) for each in (path, *twins)]
        view.db.executemany("DELETE FROM problems WHERE path = ? AND code != ?", stale)
        add_problems(view.db, found)


def path_of(view: Snapshot, name: str) -> str:
    return view.path_of(Kind.ROUTINE, name, paths.routine(name))


def notes_path(view: Snapshot, name: str) -> str:
    return view.path_of(Kind.NOTES, name, paths.notes(name))


def lasting(objects: "Objects", seen: str | None, head: str) -> Set[str]:
    """The routines at `head` that no commit between the two created, on either side of a rewrite."""
    if not (seen and objects.has(seen)):
        return set()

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
