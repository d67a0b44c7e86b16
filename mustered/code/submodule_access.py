"""An operator's say over where a repository's submodules are fetched from."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Annotated

from mustered.code.mirrors import submodule_addresses
from mustered.code.mirrors.mirror import Mirror
from mustered.code.mirrors.submodule_addresses import ALLOWED, Allowed
from mustered.code.mirrors.submodule_mirrors import SubmoduleMirror
from mustered.model.errors import Invalid, MusteredError, NotFound, suggest
from mustered.model.findings import Finding, Level
from mustered.model.frozen import frozen
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.store.git.objects import Objects
from mustered.store.session import Session
from mustered.store.state.records import Table
from mustered.store.state.repositories import REPOSITORIES
from mustered.tracker import inputs, shapes
from mustered.tracker.shapes import Done, Page

Address = Annotated[str, Doc("The submodule's address: in full, or relative to the repository's.")]

_ATTACHED = Table("submodules attached", bool)
"""By the id of each repository that has been attached before."""


@frozen
class SubmoduleShape:
    url: str
    path: str | None
    """None where neither the development nor the production branch has it."""
    allowed: bool
    access: str
    """How it is fetched, in words."""


@frozen
class _Found:
    path: str
    url: str
    commit: str
    parent: str
    """The address of the repository that names it."""


@action(Permission.READ, "GET /boards/{board}/submodules")
def list_submodules(session: Session, board: str) -> Page[SubmoduleShape]:
    """List the submodules of a board's repository, and how each is fetched."""
    mirror = Mirror.of(session, session.view.board(board).key)
    paths = {found.url: found.path for found in _named(mirror)}
    urls = dict.fromkeys((*paths, *submodule_addresses.allowed(session.state, mirror.repository.id)))
    return shapes.page(session.view, [_shape(SubmoduleMirror(mirror, url), paths.get(url)) for url in urls])


@action(Permission.OPERATOR, "POST /boards/{board}/submodules 201")
def allow_submodule(
    session: Session,
    board: str,
    url: Address,
    token: Annotated[str, Doc("For HTTPS, where the server's user has no git credential. Stored encrypted.")] = "",
) -> Done:
    """Let a submodule be fetched with credentials. The board's agents can then read every commit at that address."""
    mirror, token = Mirror.of(session, session.view.board(board).key), inputs.secret(token)
    url = inputs.git_url(submodule_addresses.resolve(mirror.repository.url, url.strip()), gets_secret=bool(token))
    if (obstacle := SubmoduleMirror(mirror, url).obstacle()) and not obstacle.hint:
        raise obstacle
    ALLOWED.put(session.state, submodule_addresses.key(mirror.repository.id, url), Allowed(url, True), token or None)
    trouble = ""
    for found in (found for found in _named(mirror) if found.url == url):
        try:
            SubmoduleMirror(mirror, url).fetch(found.commit)
        except MusteredError as error:
            trouble = f", but {session.mask(error.message)}"
    return Done(f"Submodules may be fetched from {url}{trouble}")


@action(Permission.OPERATOR, "POST /boards/{board}/submodules/forbid")
def forbid_submodule(session: Session, board: str, url: Address) -> Done:
    """Stop fetching a submodule with credentials. Clones keep what they can read already."""
    repository = Mirror.of(session, session.view.board(board).key).repository
    url = submodule_addresses.resolve(repository.url, url.strip())
    if url not in (allowed := submodule_addresses.allowed(session.state, repository.id)):
        raise NotFound(f"{url} is not on the list", hint=suggest(url, allowed))
    ALLOWED.delete(session.state, submodule_addresses.key(repository.id, url))
    return Done(f"{url} is off the list")


def allow_at_attaching(mirror: Mirror) -> None:
    """An operator who attaches a repository means its submodules too, as they are then.

    Credentials are for those of the same owner, and for those of a folder, which is the operator's own."""
    db, repository = mirror.session.state, mirror.repository
    if _ATTACHED.get(db, repository.id):  # Agents may have added to them since.
        return
    _ATTACHED.put(db, repository.id, True)
    trusted = {repository.url}
    for found in _named(mirror):
        is_own = found.parent.startswith("/") or submodule_addresses.is_beside(found.url, found.parent)
        is_itself = submodule_addresses.place(found.url) == submodule_addresses.place(repository.url)
        wanted = Allowed(found.url, is_own and found.parent in trusted and not is_itself)
        key = submodule_addresses.key(repository.id, found.url)
        if not ALLOWED.get(db, key) and (wanted.with_credentials or found.url.startswith(("http://", "https://"))):
            ALLOWED.put(db, key, wanted)
        if (source := SubmoduleMirror(mirror, found.url)).has_credentials:
            trusted.add(found.url)
        with suppress(MusteredError):  # A run that needs it says why.
            source.fetch(found.commit)


def findings(session: Session) -> Iterator[Finding]:
    for board in sorted(REPOSITORIES.keys(session.state) & session.view.boards.keys()):
        for found in _named(mirror := Mirror.of(session, board)):
            if obstacle := SubmoduleMirror(mirror, found.url).obstacle():
                text = f"{found.path} is not checked out, since {obstacle.message}"
                fix = (obstacle.hint or "").partition(": ")[2] or None
                yield Finding(Level.FAULT, f"submodules of {board}", text, fix)


def _shape(source: SubmoduleMirror, path: str | None) -> SubmoduleShape:
    if source.obstacle():
        access = "not fetched"
    elif source.has_credentials:
        access = "allowed, with credentials"
    else:
        access = "allowed, if it is public" if source.allowed else "as the sandbox's network allows"
    return SubmoduleShape(source.top.session.mask(source.url), path, bool(source.allowed), access)


def _named(mirror: Mirror) -> Iterator[_Found]:
    """By the two branches. A nested one is known once its parent is fetched, which the caller may do meanwhile."""
    seen: set[_Found] = set()

    def walk(objects: Objects, url: str, commit: str, above: str) -> Iterator[_Found]:
        for each, pointed in submodule_addresses.in_commit(objects, commit):
            try:
                found = _Found(above + each.path, submodule_addresses.resolve(url, each.url), pointed, url)
            except Invalid:
                continue
            if found not in seen:
                seen.add(found)
                yield found
                if (source := SubmoduleMirror(mirror, found.url)).has(pointed):
                    yield from walk(source.objects, found.url, pointed, f"{found.path}/")

    repository = mirror.repository
    tips = dict.fromkeys(filter(None, map(mirror.tip, (repository.development, repository.production))))
    everything = (found for tip in tips for found in walk(mirror.objects, repository.url, tip, ""))
    return islice(everything, submodule_addresses.MOST)
