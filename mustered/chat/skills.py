"""Skills: the playbooks in skills/, which people edit and agents load."""

import posixpath
from collections.abc import Sequence
from typing import Annotated

from mustered.files import paths
from mustered.files.document import decode
from mustered.files.errors import Unreadable
from mustered.files.paths import Kind
from mustered.files.skills import read_skill
from mustered.model.errors import Invalid, NotFound, Refused, suggest
from mustered.model.frozen import frozen
from mustered.model.names import as_skill
from mustered.model.runs import Run
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.store.git.objects import Blob, Objects
from mustered.store.index.snapshot import File, Snapshot
from mustered.store.session import Session
from mustered.store.transaction import Transaction
from mustered.tracker import inputs, shapes
from mustered.tracker.boards import guidance
from mustered.tracker.clashes import Was
from mustered.tracker.modes import PROPOSE
from mustered.tracker.shapes import Done, Page

_PAGE_CHARS = 20_000
_FILES_NAMED = 100


@frozen
class Playbook:
    name: str
    path: str
    description: str
    text: str


@frozen
class Loaded:
    skill: str
    text: str
    files: Sequence[str]
    """The other files in its folder."""
    next: int | None
    """The `start` of the rest, where the text is long."""


@action(Permission.READ, "GET /skills", command="skill list")
def list_playbooks(session: Session) -> Page[Playbook]:
    """List the skills that have a playbook, with their descriptions."""
    return shapes.page(
        session.view, [_playbook(session.view, name, file) for name, file in _files(session.view).items()]
    )


@action(Permission.READ, "GET /skills/{skill}", tool=True, command="skill show NAME")
def get_playbook(session: Session, skill: str) -> Playbook:
    """Get a skill's playbook. It is empty where none was written."""
    if file := _files(session.view).get(as_skill(skill)):
        return _playbook(session.view, as_skill(skill), file)
    name = inputs.skill(skill)
    if not name or name == "readme":
        raise Invalid(f"“{skill}” is not a skill")
    return Playbook(name, paths.skill(name), "", "")


@action(Permission.ADMIN, "PUT /skills/{skill}", PROPOSE, tool=True)
def set_playbook(tx: Transaction, skill: str, text: str, was: Was = None) -> Playbook:
    """Replace a skill's playbook. An agent must `propose` this."""
    current = get_playbook(tx, skill)
    guidance.write_text(tx, current.path, current.text, text, was)
    tx.say(current.name, f"{'edit' if current.text else 'add'} the playbook")
    return get_playbook(tx, skill)


@action(Permission.ADMIN, "POST /skills 201", PROPOSE)
def add_playbook(tx: Transaction, skill: str, text: str) -> Playbook:
    """Add a skill's playbook. Its first line describes it, unless its frontmatter has a `description`."""
    if as_skill(skill) in _files(tx.view):
        raise Refused(f"the skill {as_skill(skill)} exists already", hint="edit it, or choose another name")
    if not text.strip():
        raise Invalid("the playbook is empty")
    return set_playbook(tx, skill, text)


@action(Permission.ADMIN, "DELETE /skills/{skill}", PROPOSE)
def delete_playbook(tx: Transaction, skill: str) -> Done:
    """Remove a skill's playbook, with its folder if it has one. Members keep the skill."""
    name = require(tx.view, skill).name
    for path in [file.path for file in tx.view.files(Kind.SKILL, name)]:
        others = (f"{posixpath.dirname(path)}/{other}" for other in beside(tx, path))
        tx.write(dict.fromkeys((path, *others)))
    tx.say(name, "remove the playbook")
    return Done(f"Removed {name}")


def _loads_skills(session: Session, run: Run) -> bool:
    """An item's briefing holds its playbook, but not the other files of an Agent Skills folder."""
    return bool(run.errand) or any("/" in posixpath.dirname(file.path) for file in session.view.files(Kind.SKILL))


@action(Permission.READ, "GET /skills/{skill}/instructions", offered=_loads_skills)
def run_skill(
    session: Session,
    skill: str,
    file: Annotated[str | None, Doc("One of its `files`, to read as text.")] = None,
    start: Annotated[int, Doc("The `next` of a long text.")] = 0,
) -> Loaded:
    """Load a skill's instructions, then follow them."""
    playbook = require(session.view, skill)
    others = beside(session, playbook.path)
    text = _text_of(session, others, file) if file else read_skill(playbook.text)[1]
    end = start + _PAGE_CHARS
    return Loaded(playbook.name, text[start:end], list(others)[:_FILES_NAMED], end if end < len(text) else None)


def require(view: Snapshot, skill: str) -> Playbook:
    files, name = _files(view), as_skill(skill)
    if name not in files:
        raise NotFound(f"there is no skill “{skill}”", hint=suggest(name, files))
    return _playbook(view, name, files[name])


def _files(view: Snapshot) -> dict[str, File]:
    """Of two files with one name, the first counts."""
    found: dict[str, File] = {}
    for file in view.files(Kind.SKILL):
        found.setdefault(file.key, file)
    return found


def _playbook(view: Snapshot, name: str, file: File) -> Playbook:
    text = view.content(Kind.SKILL, file.key) or ""
    return Playbook(name, file.path, read_skill(text)[0], text)


def beside(session: Session, path: str) -> dict[str, Blob]:
    """The other files of an Agent Skills folder, by their paths inside it."""
    folder = posixpath.dirname(path)
    if "/" not in folder:
        return {}
    found = Objects(session.workspace.git_dir).diff(None, session.view.head, folder)
    return {each.path.removeprefix(f"{folder}/"): each.new for each in found if each.new and each.path != path}


def _text_of(session: Session, others: dict[str, Blob], file: str) -> str:
    blob = others.get(posixpath.normpath(file))
    if blob is None:
        raise NotFound(f"this skill has no file “{file}”", hint=suggest(file, others))
    try:
        return decode(Objects(session.workspace.git_dir).text_file(blob))
    except Unreadable as error:
        raise Invalid(f"{file} cannot be loaded: {error.message}") from None
