"""What steers the work: project values, guidelines and the workspace's settings."""

import re
from typing import Annotated

from mustered.files import layouts, paths
from mustered.files.document import Document, clean_body
from mustered.files.paths import Kind
from mustered.files.schedules import timezone_name
from mustered.files.yaml_values import Bare, Value
from mustered.model.errors import Invalid, NotFound, suggest
from mustered.model.frozen import frozen
from mustered.model.names import optional_word
from mustered.model.settings import Settings
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.store.index.snapshot import Snapshot
from mustered.store.session import Session
from mustered.store.transaction import Transaction
from mustered.tracker import clashes, inputs, shapes
from mustered.tracker.clashes import Edit, Was, WasName
from mustered.tracker.modes import AT, PROPOSE
from mustered.tracker.shapes import BoardKey, Done, Page

Scope = Annotated[str, Doc("`organization`, or a board's key.")]


@frozen
class ProjectValue:
    key: str
    value: str


@frozen
class Text:
    name: str
    path: str
    text: str


@action(Permission.READ, "GET /boards/{board}/values", AT, command="value list")
def list_values(session: Session, board: BoardKey = None) -> Page[ProjectValue]:
    """List a board's project values."""
    values = session.view.content(Kind.VALUES, session.view.board(board).key) or {}
    return shapes.page(session.view, [ProjectValue(*pair) for pair in values.items()])


@action(Permission.READ, "GET /boards/{board}/values/{key}", command="value get KEY")
def get_value(session: Session, key: str, board: BoardKey = None) -> ProjectValue:
    """Get one project value."""
    values = {entry.key: entry for entry in list_values(session, board).items}
    if key not in values:
        raise NotFound(f"there is no value “{key}”", hint=suggest(key, values))
    return values[key]


@action(Permission.WORK, "PUT /boards/{board}/values/{key}", PROPOSE, tool=True)
def set_value(
    tx: Transaction,
    key: str,
    value: Annotated[str, Doc("Empty deletes it, except in a tool call.", in_tool="")],
    board: str | None = None,
    was: Was = None,
) -> ProjectValue:
    """Save a project value, such as staging_url. Everyone can read it, so never a secret."""
    home = tx.view.board(board).key
    values, path = tx.view.content(Kind.VALUES, home) or {}, paths.values(home)
    if not (key in values or re.fullmatch(r"\w[\w.-]{0,99}", key)):  # By hand, any key can be written.
        raise Invalid(f"“{key}” is not a key", hint="use letters, digits, _, - and dots, as staging_url")
    value = clashes.merged(key, value=Edit(value, was, values.get(key, "")))[0] or ""
    doc = Document.new(layouts.VALUES, {}) if tx.read(path) is None else tx.document(path)
    tx.write({path: tx.revised(doc, {key: value or None})})
    tx.say(home, f"{'set' if value else 'delete'} the value {key}")
    return ProjectValue(key, value)


@action(Permission.WORK, "DELETE /boards/{board}/values/{key}", PROPOSE, tool=True, command="value delete KEY")
def delete_value(tx: Transaction, key: str, board: BoardKey = None) -> Done:
    """Delete a project value."""
    set_value(tx, get_value(tx, key, board).key, "", board)
    return Done(f"Deleted {key}")


@action(Permission.READ, "GET /guidelines/{scope}", AT, tool=True)
def get_guidelines(session: Session, scope: Scope) -> Text:
    """Get guidelines."""
    key = _scope(session.view, scope)
    path = session.view.path_of(Kind.GUIDELINES, key, paths.guidelines(key))
    return Text(key, path, session.view.content(Kind.GUIDELINES, key) or "")


@action(Permission.ADMIN, "PUT /guidelines/{scope}", PROPOSE, tool=True)
def set_guidelines(tx: Transaction, scope: Scope, text: str, was: Was = None) -> Text:
    """Replace guidelines. An agent must `propose` this, for a person to accept."""
    current = get_guidelines(tx, scope)
    write_text(tx, current.path, current.text, text, was)
    tx.say(current.name, "edit the guidelines")
    return get_guidelines(tx, scope)


@action(Permission.READ, "GET /settings")
def get_settings(session: Session) -> Settings:
    """Get the workspace's settings."""
    return session.view.settings


@action(Permission.ADMIN, "PATCH /settings", PROPOSE)
def update_settings(
    tx: Transaction,
    name: str | None = None,
    timezone: str | None = None,
    quiet_period: Annotated[
        int | None, Doc("Seconds that an item rests after a person's change before its agent wakes.")
    ] = None,
    chat_agent: Annotated[
        str | None, Doc("Who answers in chat and runs scheduled skills. Empty leaves the choice to Mustered.")
    ] = None,
    was_name: WasName = None,
) -> Settings:
    """Change the workspace's settings."""
    (name,) = clashes.merged(paths.SETTINGS, name=Edit(name, was_name, tx.view.settings.name))
    fields: dict[str, Value] = {
        "name": name and inputs.title(name, "name"),
        "timezone": timezone_name(timezone),
        "quiet_period": None if quiet_period is None else Bare(quiet_period),
    }
    fields = {key: value for key, value in fields.items() if value}
    if chat_agent is not None:
        fields["chat_agent"] = tx.view.agent(chat_agent).handle if optional_word(chat_agent) else None
    tx.edit(paths.SETTINGS, fields)
    tx.say("Settings", f"edit {', '.join(fields)}")
    return tx.view.settings


def _scope(view: Snapshot, scope: str) -> str:
    return paths.ORGANIZATION if scope.lower() == paths.ORGANIZATION else view.board(scope).key


def write_text(tx: Transaction, path: str, now: str, text: str, was: str | None) -> None:
    body = clean_body(clashes.merged(path, text=Edit(text, was, now))[0] or "")
    newline = "\r\n" if b"\r\n" in (tx.read(path) or b"") else "\n"
    tx.write({path: (body + "\n").replace("\n", newline).encode() if body else None})
