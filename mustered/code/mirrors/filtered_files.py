"""Finding content that did not go through its path's filter, such as git-crypt or Git LFS.

No filter is run here. A blob shows the work of those two and of nbstripout. For any other, who made it tells."""

import json
import posixpath
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache

from mustered.model.frozen import frozen
from mustered.store.git import attributes, lfs
from mustered.store.git.objects import GIT_CRYPT, Blob, Objects

_CRYPT = "git-crypt"
"""Each further key has a filter whose name starts with this."""
NOTEBOOK_FILTERS = ("nbstripout", "nb-clean")
"""They take the outputs out of a Jupyter notebook."""


@frozen
class Written:
    """A file's content, as a commit brings it."""

    path: str
    blob: Blob
    moved_from: str | None = None


@frozen
class Filtered(Written):
    filter: str = ""


def written(objects: Objects, commits: Iterable[str]) -> Iterator[Written]:
    """Of a merge, only what none of its parents has."""
    for commit in commits:
        parents = objects.parents(commit)
        first, others = next(iter(parents), None), parents[1:]
        deltas = list(objects.diff(first, commit))
        gone = {delta.old.id: delta.path for delta in deltas if delta.old and not delta.new}
        for delta in deltas:
            is_new = delta.new and delta.new.is_file and not (delta.old and delta.old.id == delta.new.id)
            if delta.new and is_new and not any(_holds(objects, other, delta.path, delta.new) for other in others):
                yield Written(delta.path, delta.new, gone.get(delta.new.id))


def in_push(objects: Objects, commits: Sequence[str], development: str, upstreams: Collection[str]) -> list[Filtered]:
    """What an agent's commits, newest first, bring to paths that have a filter.

    A rule counts if any of them or of the `upstreams` has it, unless the development branch has dropped it since."""
    if not commits:
        return []
    public = {development, *upstreams, *filter(None, [objects.merge_base(development, commits[0])])}
    files = [f for f in written(objects, commits) if not any(_holds(objects, c, f.path, f.blob) for c in public)]
    paths = {path for file in files for path in (file.path, file.moved_from) if path}
    parents = {parent for commit in commits for parent in objects.parents(commit)} - {*commits}
    at = cache(lambda commit: _filters(objects, commit, paths))
    names: dict[str, set[str]] = {path: set() for path in paths}
    for source in {*public, *parents, *(commit for commit in commits if _changes_rules(objects, commit))}:
        for path, name in at(source).items():
            if at(development).get(path) == name or at(objects.merge_base(development, source)).get(path) != name:
                names[path].add(name)
    return [
        Filtered(file.path, file.blob, file.moved_from if name in names.get(file.moved_from or "", ()) else None, name)
        for file in dict.fromkeys(files)
        for name in sorted(names[file.path])
    ]


def is_sound(objects: Objects, file: Filtered) -> bool:
    """For an agent's content. Its clone runs no other filter, so it can only move what another has made."""
    shown = _shows_filter(objects, file.blob, file.filter)
    return bool(file.moved_from) if shown is None else shown


def unsound_in_merge(objects: Objects, base: str, ours: str, theirs: str) -> list[Filtered]:
    """What `theirs` would bring in without its filter, by the rules that the merge has."""
    changed = {d.path: d.new for d in objects.diff(base, theirs) if d.new and d.new.is_file}
    changed = {path: blob for path, blob in changed.items() if not _holds(objects, ours, path, blob)}
    at = cache(lambda commit: _filters(objects, commit, changed))
    found = []
    for path, blob in changed.items():
        name = at(ours if at(theirs).get(path) == at(base).get(path) else theirs).get(path)
        if not name or (shown := _shows_filter(objects, blob, name)):
            continue
        # Whoever committed it under the rule is taken to have run the filter, since no agent's push gets by.
        if shown is False or (at(ours).get(path) == name != at(_origin(objects, theirs, path, blob)).get(path)):
            found.append(Filtered(path, blob, filter=name))
    return found


def pointer_in(objects: Objects, blob: Blob) -> lfs.Pointer | None:
    return lfs.parse(objects.data(blob)) if objects.size(blob) <= lfs.POINTER_BYTES else None


def listed(files: Iterable[Filtered]) -> str:
    """Such as `a.env, b.env did not go through the filter git-crypt`."""
    by_filter: dict[str, set[str]] = {}
    for file in files:
        by_filter.setdefault(file.filter, set()).add(file.path)
    return "; ".join(
        f"{', '.join(sorted(paths)[:20])}{', …' * (len(paths) > 20)} did not go through "
        + ("Git LFS" if name == lfs.FILTER else f"the filter {name}")
        for name, paths in by_filter.items()
    )


def _shows_filter(objects: Objects, blob: Blob, name: str) -> bool | None:
    """None where the content cannot tell."""
    if not objects.size(blob):
        return True
    if name == lfs.FILTER:
        return pointer_in(objects, blob) is not None
    if name in NOTEBOOK_FILTERS:
        return _has_no_outputs(objects.data(blob)) or None  # A person's filter may be set to keep some.
    return objects.data(blob).startswith(GIT_CRYPT) if name.startswith(_CRYPT) else None


def _has_no_outputs(notebook: bytes) -> bool:
    try:
        parsed = json.loads(notebook)
        has_outputs = any(cell.get("outputs") or cell.get("execution_count") for cell in parsed["cells"])
        return not (has_outputs or parsed.get("metadata", {}).get("widgets"))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return False


def _filters(objects: Objects, commit: str | None, paths: Iterable[str]) -> Mapping[str, str]:
    return attributes.Attributes(objects, commit, None, exact=False).filters(paths)


def _holds(objects: Objects, commit: str | None, path: str, blob: Blob) -> bool:
    return (found := objects.blob(commit, path)) is not None and found.id == blob.id


def _changes_rules(objects: Objects, commit: str) -> bool:
    deltas = objects.diff(next(iter(objects.parents(commit)), None), commit)
    return any(posixpath.basename(delta.path) == attributes.FILE for delta in deltas)


def _origin(objects: Objects, commit: str, path: str, blob: Blob) -> str:
    """The commit that gave the path this content."""
    while older := next((parent for parent in objects.parents(commit) if _holds(objects, parent, path, blob)), None):
        commit = older
    return commit
