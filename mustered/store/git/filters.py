"""Git's clean and smudge filters, such as git-crypt and Git LFS. What a path's filter cannot take is refused.

Attachments go through their filter both ways. Every other file is read straight from its blob, by this Mustered and by
each teammate's, so it is written only where its filter leaves the words as they are.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from propcache.api import cached_property

from mustered.files import paths
from mustered.model import input_limits
from mustered.model.errors import Invalid, MusteredError, Refused
from mustered.model.names import one_line
from mustered.store.disk.locks import sync
from mustered.store.git import board_lfs, checkouts, git, lfs, remotes
from mustered.store.git.attributes import FILE, Attributes
from mustered.store.git.objects import GIT_CRYPT, Blob, Objects
from mustered.store.workspace import Workspace

_CRYPT = "git-crypt"
_KNOWN = (_CRYPT, lfs.FILTER)
"""Their blobs show that they made them."""
_COMMANDS = ("clean", "smudge", "process")
_SECONDS_A_FILE = 30


class Unfiltered(Refused, Invalid):
    """As with any invalid edit, a repair leaves that file alone and goes on with the others."""


class Filters:
    def __init__(self, workspace: Workspace, objects: Objects, commit: str | None, *, writing: bool = True) -> None:
        self._workspace, self._objects, self._commit, self._writing = workspace, objects, commit, writing
        self._fetch_failure: MusteredError | None = None

    @cached_property
    def _attributes(self) -> Attributes:
        if checkout := checkouts.find(self._workspace):
            checkouts.share_keys(self._workspace.git_dir, checkout)
        return Attributes(self._objects, self._commit, checkout, exact=self._writing)

    def names(self, files: Iterable[str]) -> dict[str, str]:
        return self._attributes.filters(files)

    def clean(self, files: Mapping[str, bytes | None]) -> Mapping[str, bytes | None]:
        """What git is to store for these contents."""
        names = self.names(path for path, data in files.items() if data is not None)
        return {**files, **{path: self._clean(path, name, files[path] or b"") for path, name in names.items()}}

    def reclean(self, files: Mapping[str, Blob | None]) -> Mapping[str, Blob | None]:
        """For blobs that come from another path or another time, where the attributes may have differed."""
        result = dict(files)
        for path, name in self.names(path for path, blob in files.items() if blob and blob.is_file).items():
            blob = files[path]
            assert blob
            stored = self._objects.data(blob)
            if _sign_in(stored) in (_CRYPT, name):
                continue
            plain = self._smudge(path, blob, _sign_in(stored) or name)
            if _family(name) in _KNOWN or self._through(path, name, plain) != stored:
                result[path] = self._objects.store(self._clean(path, name, plain), like=blob)
        return result

    def takes_text(self, path: str) -> bool:
        with suppress(Unfiltered):
            return bool(self.clean({path: b"text\n"}))
        return False

    def encrypts(self, path: str) -> bool:
        """Any filter but Git LFS is taken for one that does, except on the board's own files."""
        name = self.names([path]).get(path, "")
        is_text = paths.classify(path) is not None and not _is_attachment(path)
        return _family(name) == _CRYPT or (name not in ("", lfs.FILTER) and not is_text)

    def fetch(self, files: Mapping[str, Blob]) -> None:
        """Get the content that only the remote's Git LFS has. Where that fails, reading the file says why."""
        kept = [(path, files[path]) for path, name in self.names(files).items() if name == lfs.FILTER]
        lacking = board_lfs.missing(self._objects, kept).values()
        wanted = [pointer for pointer in lacking if pointer.size <= input_limits.ATTACHMENT_BYTES]
        if wanted and self._commit and (remote := remotes.find(self._workspace)):
            try:
                board_lfs.fetch(remote, self._commit, wanted, _SECONDS_A_FILE * len(wanted))
            except MusteredError as error:
                self._fetch_failure = error

    def read(self, path: str, blob: Blob) -> bytes:
        """The file as a checkout has it. Raises Unfiltered where that cannot be had, or is past the limit."""
        if self._objects.is_oversized(blob):
            raise _too_large(path)
        name = self.names([path]).get(path, "")
        is_filtered = name and (_is_attachment(path) or _family(name) in _KNOWN)
        data = self._smudge(path, blob, name) if is_filtered else self._objects.data(blob)
        if len(data) > input_limits.ATTACHMENT_BYTES:
            raise _too_large(path)
        return data

    def _clean(self, path: str, name: str, data: bytes) -> bytes:
        if _is_attachment(path):
            stored = self._through(path, name, data)
            if len(stored) > input_limits.ATTACHMENT_BYTES and _family(name) != _CRYPT:
                raise _too_large(f"{path}, as the filter {name} stores it,")
            return stored
        if _family(name) not in _KNOWN and (stored := self._through(path, name, data)).split() == data.split():
            return stored
        raise Unfiltered(
            f"{path} has the filter {name}, and only attachments can be stored through that, so nothing was written",
            hint=f"take the board's own files out of that pattern in {FILE}, and keep secrets in attachments",
        )

    def _through(self, path: str, name: str, data: bytes) -> bytes:
        refusal = f"{path} has to be stored through the filter {name}"
        if name != lfs.FILTER and not self._has(name, "clean", "process"):
            if _family(name) == _CRYPT or not self._has(name, "smudge"):
                raise Unfiltered(f"{refusal}, which is not set up in this clone", hint=_advice(name))
            return data
        stored = self._objects.data(
            Blob(self._git(path, name, refusal, "hash-object", "-w", "--stdin", stdin=data).decode().strip())
        )
        if (pointer := lfs.parse(stored)) and lfs.has(self._objects.git_dir, pointer):
            file = lfs.file(self._objects.git_dir, pointer)
            sync(file, *file.parents[:3])  # git-lfs does not.
        if data and _family(name) == _CRYPT and not stored.startswith(GIT_CRYPT):
            raise Unfiltered(f"{refusal}, which does not encrypt in this clone", hint=_advice(name))
        return stored

    def _smudge(self, path: str, blob: Blob, name: str) -> bytes:
        data, refusal = self._objects.data(blob), f"{path} is stored through the filter {name}"
        if name == lfs.FILTER and (pointer := lfs.parse(data)):
            return self._from_lfs(path, pointer)
        if name == lfs.FILTER or (_family(name) == _CRYPT and not data.startswith(GIT_CRYPT)):
            return data
        if not self._has(name, *_COMMANDS):
            raise Unfiltered(f"{refusal}, which is not set up in this clone", hint=_advice(name))
        if self._has(name, "smudge", "process"):
            data = self._git(path, name, refusal, "cat-file", "--filters", blob.id)
        if data.startswith(GIT_CRYPT):
            raise Unfiltered(f"{refusal}, which does not decrypt it in this clone", hint=_advice(name))
        return data

    def _from_lfs(self, path: str, pointer: lfs.Pointer) -> bytes:
        if pointer.size > input_limits.ATTACHMENT_BYTES:
            raise _too_large(path)
        if not lfs.has(self._objects.git_dir, pointer):
            why = f" ({self._fetch_failure.message})" if self._fetch_failure else ""
            raise Unfiltered(
                f"{path} is kept in Git LFS, and this clone lacks its content{why}",
                hint="run `mustered sync` in the clone where it was added",
            )
        return lfs.file(self._objects.git_dir, pointer).read_bytes()

    def _has(self, name: str, *commands: str) -> bool:
        return any(self._objects.config.get(f"filter.{name}.{command}") for command in commands)

    def _git(self, path: str, name: str, refusal: str, command: str, *args: str, stdin: bytes = b"") -> bytes:
        # Unless a filter is required, git goes on with the plain file where it fails.
        settings = [(f"filter.{name}.required", "true"), ("core.fsmonitor", "false")]
        if name == lfs.FILTER and not self._has(name, "clean", "process"):
            settings.append(("filter.lfs.process", "git-lfs filter-process"))
        with self._attributes.site(path, name) as site:
            line = (*git.NO_HOOKS, *git.durably(), command, f"--path={path}", *args)
            env = {**site.env, **git.settings(settings)}
            result = git.attempt(site.folder, *line, stdin=stdin, env=env, timeout=git.NETWORK_SECONDS)
        if result.returncode:
            cause = one_line(result.stderr.decode(errors="replace").strip().partition("\n")[0])
            raise Unfiltered(f"{refusal}, which failed: {cause}", hint=_advice(name))
        return result.stdout


def refuse_plain(workspace: Workspace, commit: str, *known: str) -> None:
    """Before a push. An attachment may have been committed before this clone learnt that git-crypt is to have it."""
    objects = Objects(workspace.git_dir)
    files = [delta.path for delta in objects.diff(next(iter(known), None), commit) if _is_attachment(delta.path)]
    names = Filters(workspace, objects, commit).names(files)
    secret = {path for path, name in names.items() if _family(name) == _CRYPT}
    for delta in board_lfs.changes(objects, commit, *known) if secret else ():
        is_new = delta.path in secret and all(objects.blob(each, delta.path) != delta.new for each in known)
        if is_new and delta.new and (data := objects.data(delta.new)) and not data.startswith(GIT_CRYPT):
            raise Refused(
                f"{delta.path} is to be encrypted, and a commit that is not pushed yet holds it in plain",
                hint="take that commit out with `git rebase -i`, and attach the file again. "
                "If it may be seen, push once with `git push`",
            )


def _sign_in(stored: bytes) -> str | None:
    """The filter that these bytes show to have made them."""
    return _CRYPT if stored.startswith(GIT_CRYPT) else lfs.FILTER if lfs.parse(stored) else None


def _family(name: str) -> str:
    """Each further key of git-crypt has a filter of its own."""
    return _CRYPT if name.startswith(_CRYPT) else name


def _is_attachment(path: str) -> bool:
    place = paths.classify(path)
    return place is not None and place.kind is paths.Kind.ATTACHMENT


def _advice(name: str) -> str:
    known = {_CRYPT: "run `git-crypt unlock` in the clone", lfs.FILTER: "install it from https://git-lfs.com"}
    return known.get(_family(name), f"make filter.{name} work in git's config for this clone")


def _too_large(path: str) -> Unfiltered:
    return Unfiltered(f"{path} is larger than the limit of {input_limits.in_words(input_limits.ATTACHMENT_BYTES)}")
