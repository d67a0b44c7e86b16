"""What an agent's commits must pass before they leave the server."""

import json
import re

from mustered.code.mirrors import filtered_files
from mustered.code.mirrors.filtered_files import Filtered
from mustered.code.mirrors.mirror import Mirror
from mustered.code.task_clones import large_files
from mustered.model.errors import Refused
from mustered.store.git import lfs

_SETTINGS_FILE = re.compile(r"(^|/)\.env(\.production|(\.\w+)?\.local)?$")


def prepare(mirror: Mirror, tip: str, branch: str) -> None:
    """Refuse a secret or an unfiltered file in any unpushed commit, and then upload their Git LFS files."""
    mirror.refuse_dropped(tip)
    try:
        mirror.session.mask.refuse("an unpushed commit", mirror.added_lines(tip), by_agent=True)
    except Refused as error:
        raise Refused(error.message, f"{error.hint}. Then call commit_changes with squash=true") from None
    repository, objects = mirror.repository, mirror.objects
    upstreams = [found for name in (branch, repository.production) if (found := mirror.tip(name))]
    files = filtered_files.in_push(objects, mirror.unpushed(tip), mirror.require(repository.development), upstreams)
    if unsound := [file for file in files if not filtered_files.is_sound(objects, file)]:
        raise Refused(f"nothing was pushed, since {filtered_files.listed(unsound)}", _advice(unsound))
    large_files.upload(mirror, tip, files)


def refuse_settings_files(mirror: Mirror, tip: str) -> None:
    """For a push of commits that the agent has not looked at. Only stored secrets can be told by their text."""
    objects, development = mirror.objects, mirror.require(mirror.repository.development)
    found = {
        file.path
        for file in filtered_files.written(objects, mirror.unpushed(tip))
        if _SETTINGS_FILE.search(file.path) and not objects.blob(development, file.path)
    }
    if paths := sorted(found):
        raise Refused(
            f"nothing was pushed, since {', '.join(paths)} is new to the repository and may hold secrets",
            hint=f"call commit_changes with squash=true and discard={json.dumps(paths, ensure_ascii=False)}, "
            "or push_branch if it belongs there; then call finish_task again",
        )


def _advice(files: list[Filtered]) -> str:
    """Mending the file in a further commit would still push the one that has it."""
    if all(file.filter in filtered_files.NOTEBOOK_FILTERS for file in files):
        return (
            "set each cell's outputs to [] and its execution_count to null, take out metadata.widgets, "
            "call commit_changes with squash=true, and push again"
        )
    if paths := sorted({file.path for file in files if file.filter != lfs.FILTER}):
        return (
            f"call commit_changes with squash=true and discard={json.dumps(paths, ensure_ascii=False)}, push again, "
            "and ask a person for that change, since your clone cannot run the filter"
        )
    return (
        "keep the rule in .gitattributes, call update_branch, then commit_changes with squash=true, and push again; "
        "if `git lfs version` fails in your clone, ask an operator to install git-lfs in the sandbox"
    )
