"""What a `.gitmodules` says, and which of its addresses an operator has allowed. An agent can write that file."""

import posixpath
import re
import sqlite3
from collections.abc import Iterator

from pygit2.enums import FileMode

from mustered.model.errors import Invalid
from mustered.model.frozen import frozen
from mustered.store.git import git, mirror_branches
from mustered.store.git.objects import Objects
from mustered.store.state.records import Table
from mustered.tracker import inputs

FILE = ".gitmodules"
MOST = 200
"""In one checkout, with the nested ones."""
READ = ("config", "-z", "--no-includes", "--list", "--blob")
_SIMPLE_ADDRESS = re.compile(r"(\w+://)?([\w.-]+@)?\w([\w.~+/:-]|%20)*")
"""With a `#`, a `?` or a later `@`, git may see another host in it than `place` does."""


@frozen
class Declared:
    name: str
    path: str
    url: str
    """As written, so it may be relative."""


@frozen
class Allowed:
    url: str
    with_credentials: bool
    """Otherwise it is fetched as a stranger would, and only at a public address."""


ALLOWED = Table("submodule", Allowed)
"""By `key`. Its secret is a token for that address."""


def key(repository_id: str, url: str) -> str:
    return f"{repository_id} {url}"


def allowed(db: sqlite3.Connection, repository_id: str) -> dict[str, Allowed]:
    return {each.url: each for name, each in ALLOWED.all(db).items() if name == key(repository_id, each.url)}


def declared(listing: str) -> list[Declared]:
    """From what `READ` prints. As in git, one with `update = none` is left out."""
    settings = dict(entry.partition("\n")[::2] for entry in listing.split("\0"))
    names = [found[1] for name in settings if (found := re.fullmatch(r"submodule\.(.+)\.path", name))]
    return [
        Declared(name, settings[f"submodule.{name}.path"].rstrip("/"), settings.get(f"submodule.{name}.url", ""))
        for name in names
        if settings.get(f"submodule.{name}.update") != "none"
    ]


def in_commit(objects: Objects, commit: str) -> Iterator[tuple[Declared, str]]:
    """Each with the commit that it points to."""
    if objects.blob(commit, FILE):
        listing = git.attempt(objects.git_dir, *mirror_branches.OWN, *READ, f"{commit}:{FILE}").stdout
        for each in declared(listing.decode(errors="replace"))[:MOST]:
            if pointed := pointer(objects, commit, each.path):
                yield each, pointed


def pointer(objects: Objects, commit: str, path: str) -> str | None:
    found = objects.blob(commit, path) if is_plain(path) and objects.has(commit) else None
    return found.id if found and found.mode == FileMode.COMMIT else None


def is_plain(path: str) -> bool:
    """A name or a path that stays inside its folder."""
    return not any(part.lower() in ("", ".", "..", ".git") for part in re.split(r"[/\\]", path))


def resolve(base: str, written: str) -> str:
    """The address in full. As in git, a relative one starts from that of the repository that holds the submodule."""
    if written.startswith(("./", "../")):
        host, path = _split(base)
        if (joined := posixpath.normpath(posixpath.join(path, written))).startswith("../"):
            raise Invalid("its relative address leads out of the repository's host")
        written = host + joined
    try:
        return inputs.git_url(written)
    except Invalid as error:
        raise Invalid(f"its address cannot be used: {error.message}") from None


def place(url: str) -> str:
    """The same for a repository's SSH and HTTPS addresses, and for its LFS server's."""
    return re.sub(r"^(\w+://)?([^/@]+@)?|(\.git)?(/info/lfs)?/?$", "", url).replace(":", "/").lower()


def is_beside(url: str, other: str) -> bool:
    """On the same host, with the same owner, and no less encrypted."""
    is_in_the_clear = url.startswith("http://") and not other.startswith("http://")
    is_unmistakable = bool(_SIMPLE_ADDRESS.fullmatch(url)) and is_plain(place(url))
    return is_unmistakable and not is_in_the_clear and _owner(url) == _owner(other)


def _owner(url: str) -> str:
    return posixpath.dirname(place(url))


def _split(url: str) -> tuple[str, str]:
    """What no `..` can change, and the rest."""
    found = re.match(r"\w+://[^/]*/?|[^/]*:/?|/", url)
    assert found
    return found[0] + "/" * ("://" in url and not found[0].endswith("/")), url[found.end() :]
