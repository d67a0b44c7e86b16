"""What a reviewer is told of a change that removes tests or alters how the checks run."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from mustered.code.diffs.changes import File, between
from mustered.code.mirrors.mirror import Mirror
from mustered.model.checks import FileChange, ReviewWarning
from mustered.model.input_limits import TEXT_FILE_BYTES, in_words
from mustered.model.names import one_line
from mustered.model.words import counted
from mustered.rules import check_files, removed_tests
from mustered.store.git.objects import Objects

_MOST = 30


def warnings(mirror: Mirror, base: str, head: str) -> list[ReviewWarning]:
    """They are advice, and stop no merge."""
    repository, files = mirror.repository, tuple(between(mirror, base, head).files)
    commands = (repository.setup, *repository.checks) if repository.checks else ()
    found = _unmasked(mirror.folder, base, head, files, commands) if files else ()
    return [replace(each, text=one_line(mirror.session.mask.stored(each.text))[:500]) for each in found]


@lru_cache(maxsize=32)
def _unmasked(
    folder: Path, base: str, head: str, files: tuple[File, ...], commands: tuple[str, ...]
) -> tuple[ReviewWarning, ...]:
    """An open page asks again after every change to the board."""
    objects = Objects(folder)
    # A file that only one side has may be the very one that a command runs.
    reach = check_files.Reach(commands, lambda path: objects.text(base, path) or objects.text(head, path))
    changes, found = [], []
    for old_path, new_path in map(_paths, files):
        if any(removed_tests.may_hold_tests(path) or check_files.counts(path, reach) for path in (old_path, new_path)):
            if _is_too_large(objects, base, old_path) or _is_too_large(objects, head, new_path):
                text = f"is over {in_words(TEXT_FILE_BYTES)}, so what it does to the checks was not read"
                found.append(ReviewWarning(new_path or old_path, text))
            else:
                old, new = objects.text(base, old_path), objects.text(head, new_path)
                changes.append(FileChange(old_path, new_path, old or "", new or ""))
    found = [*check_files.warnings(changes, reach), *removed_tests.warnings(changes), *found]
    if rest := found[_MOST:]:
        found[_MOST:] = [replace(rest[0], text=f"{rest[0].text} (and {counted(len(rest) - 1, 'more warning')})")]
    return tuple(found)


def _paths(file: File) -> tuple[str, str]:
    """Before and after. A file that is new or deleted has an empty one."""
    return (file.old_path or file.path) if file.old_blob else "", file.path if file.new_blob else ""


def _is_too_large(objects: Objects, commit: str, path: str) -> bool:
    blob = objects.blob(commit, path) if path else None
    return bool(blob and blob.is_file and objects.size(blob) > TEXT_FILE_BYTES)
