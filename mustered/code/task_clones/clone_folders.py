"""What is done to a clone on the machine that has it. An agent can write all of it, `.git` too, so git reads it only
inside the sandbox."""

import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mustered.machines import package_caches
from mustered.machines.machine import Here, operation
from mustered.machines.sandbox import command_line
from mustered.model.errors import Refused
from mustered.model.frozen import frozen
from mustered.store.disk import temporary_folders
from mustered.store.disk.locks import locked
from mustered.store.git import git

SECONDS = 600
DRAFT = ".new"
"""How a clone's name ends while it is made."""
CHECKOUT = ".check"
"""How the name of a clean checkout ends."""
PASSING = (DRAFT, CHECKOUT)
LARGE_FILES = "clones/.shared/lfs"
"""A worker's copies of the Git LFS files that it was sent lately."""
PARCEL = ".pack"
"""How the name ends of a pack on its way to or from a clone. It lies beside the state, out of the sandbox's reach."""
_SETTINGS = (
    *("core.fsmonitor=false", "commit.gpgsign=false", "init.defaultObjectFormat=sha1"),
    *("gc.auto=0", "maintenance.auto=false"),
    "checkout.workers=0",  # One for each core.
    "lfs.fetchexclude=*",  # Or a checkout would download from wherever a commit's .lfsconfig says.
)
_LEFT_OUT = ("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".venv/", "node_modules/", ".coverage")
"""An agent's commit takes every change, and a young repository ignores nothing. Its own rules go before these."""
_QUIET = (*git.NO_HOOKS, *(part for setting in _SETTINGS for part in ("-c", setting)))


@frozen
class Spot:
    folder: str
    ref: str
    confined: bool
    inside: str = ""
    """The path of the submodule that is meant, if one is."""
    git_dir: str = ".git"
    """From the top of the clone."""


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """It is taken on the server, whichever machine has the clone."""
    (lock := lock_of(folder)).parent.mkdir(parents=True, exist_ok=True)
    with locked(lock, seconds=SECONDS):
        yield


def lock_of(folder: Path) -> Path:
    return folder.parent / ".locks" / folder.name


def steps(script: str, *args: str) -> tuple[str, ...]:
    """Git's arguments that run a shell script. Starting a sandbox costs more than most of the gits in it."""
    return "-c", f"alias.steps=!steps() {{ unset GIT_DIR GIT_WORK_TREE\n{script}\n}}; steps", "steps", *args


def git_in(here: Here, spot: Spot, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    folder = here.path(spot.folder) / spot.inside
    # With literal paths, `git stash` leaves the untracked files that it has saved.
    arguments = ("--no-literal-pathspecs", "--no-optional-locks", *_QUIET, *args)
    return git.attempt(folder, *arguments, stdin=stdin, timeout=SECONDS, prefix=_prefix(here, spot))


def far_end(here: Here, spot: Spot, program: str) -> str:
    """The command by which a repository on the same machine reaches the clone."""
    return shlex.join([*_prefix(here, spot), "git", *_QUIET, "-c", "receive.shallowUpdate=true", program])


@operation
def attempt(here: Here, spot: Spot, args: tuple[str, ...], stdin: str = "") -> tuple[bool, str]:
    done = git_in(here, spot, *args, stdin=stdin.encode())
    return not done.returncode, (done.stdout + done.stderr * bool(done.returncode)).decode(errors="replace").strip()


@operation
def is_confined(here: Here, spot: Spot) -> bool:
    return bool(_prefix(here, spot))


@operation
def exists(here: Here, folder: str) -> bool:
    return here.path(folder).exists()


@operation
def begin(here: Here, draft: str, spot: Spot, shallow_ends: str | None) -> None:
    """An empty repository, which no agent has written to yet."""
    if (final := here.path(spot.folder)).exists():
        raise Refused(f"{final} is in the way of {spot.ref}'s clone", hint="save what you need from it, and delete it")
    remove(here, draft)
    (folder := here.path(draft)).mkdir(parents=True)
    git.run(folder, *_QUIET, "init", "--quiet", "--template=")
    (folder / ".git/info").mkdir()
    (folder / ".git/info/exclude").write_text("".join(f"{pattern}\n" for pattern in _LEFT_OUT))
    if shallow_ends:
        (folder / ".git/shallow").write_text(f"{shallow_ends}\n")


@operation
def rename(here: Here, draft: str, folder: str) -> None:
    here.path(draft).rename(here.path(folder))


@operation
def unlock(here: Here, folder: str) -> None:
    """A run that is killed can leave git's lock behind, and no file tool reaches it."""
    if (lock := here.path(folder).resolve() / ".git/index.lock").resolve() == lock and lock.is_file():
        lock.unlink()


@operation
def remove(here: Here, folder: str) -> None:
    """Moved aside first, so that half a clone never keeps its name."""
    if (path := here.path(folder)).exists():
        with temporary_folders.folder(path.parent) as trash, suppress(FileNotFoundError):
            path.rename(trash / path.name)
            # In Python, each of its files would take the interpreter from the server's other threads.
            subprocess.run(["rm", "-rf", "--", trash / path.name], capture_output=True, check=False)


@operation
def tidy(here: Here) -> None:
    """Of clones that were being removed, made or sent commits when a process was killed."""
    temporary_folders.sweep(clones := here.path("clones"))
    for trash in clones.glob("tmp*"):  # No clone's name starts so, and the first release removed them there.
        temporary_folders.remove(trash)
    temporary_folders.remove_old(clones, *(f"*{end}" for end in PASSING))
    temporary_folders.remove_old(here.path(LARGE_FILES), "*")
    temporary_folders.remove_old(here.workspace.private, f"*{PARCEL}")
    package_caches.tidy(here)


def _prefix(here: Here, spot: Spot) -> list[str]:
    prefix = command_line.prefix(here.workspace, here.state, folder := here.path(spot.folder))
    if spot.confined and not prefix:
        raise Refused(
            f"the clone of {spot.ref} was used in a sandbox, and this machine no longer has one",
            hint=f"install it again, or save what you need from {folder} and delete that folder",
        )
    return prefix
