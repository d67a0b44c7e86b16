"""A clone for each task. An agent can write all of it, `.git` too, so git reads it only inside the sandbox."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from mustered.agents import folders, queue
from mustered.agents.sandbox import confining
from mustered.model.code import TASK_BRANCHES
from mustered.model.errors import MusteredError, Refused
from mustered.model.items import Item
from mustered.model.members import Member
from mustered.model.runs import Run, RunStatus
from mustered.model.times import instant, stamp
from mustered.shipping.mirror import Mirror
from mustered.store import git, runs
from mustered.store.disk import locked
from mustered.store.records import Table
from mustered.store.session import Session

_SECONDS = 600
_BETWEEN_LOOKS = timedelta(hours=6)
_QUIET = (*git.NO_HOOKS, "-c", "core.fsmonitor=false", "-c", "commit.gpgsign=false", "-c", "gc.auto=0")


@dataclass(frozen=True)
class Kept:
    item_id: str
    ref: str
    branch: str
    """It keeps its name if the item is renumbered."""
    confined: bool
    """Something in the sandbox may have written its git settings."""
    pushed_by: tuple[str, ...] = ()
    unpushed_at: str | None = None
    """When it was last found to hold unpushed work, though its item is done."""


KEPT = Table("clone", Kept)
"""By the folder's name."""


@dataclass
class Clone:
    session: Session
    folder: Path
    kept: Kept

    @property
    def prefix(self) -> list[str]:
        prefix = confining.prefix(self.session.state, self.folder)
        if self.kept.confined and not prefix:
            raise Refused(
                f"the clone of {self.kept.ref} was used in a sandbox, and this machine no longer has one",
                hint=f"install it again, or save what you need from {self.folder} and delete that folder",
            )
        return prefix

    def attempt(self, *args: str, stdin: str = "") -> tuple[bool, str]:
        done = git.attempt(self.folder, *_QUIET, *args, stdin=stdin.encode(), timeout=_SECONDS, prefix=self.prefix)
        return not done.returncode, (done.stdout + done.stderr * bool(done.returncode)).decode(errors="replace").strip()

    def run(self, *args: str, stdin: str = "") -> str:
        worked, said = self.attempt(*args, stdin=stdin)
        if not worked:
            raise Refused(f"git {args[0]} failed in the clone: {self.session.mask(said)[-2000:]}")
        return said

    def is_clean(self) -> bool:
        return not self.run("status", "--porcelain", "--untracked-files=normal")

    def holds_unpushed_work(self) -> bool:
        return not self.is_clean() or bool(self.run("rev-list", "-1", "HEAD", "--all", "--not", "--remotes=origin"))

    def note(self, **changes: object) -> None:
        self.kept = replace(self.kept, **changes)  # type: ignore[arg-type]
        KEPT.put(self.session.state, self.folder.name, self.kept)

    def receive(self, mirror: Mirror) -> list[str]:
        """Bring `origin/…` up to date. Returns those of the task's branch and the development branch that exist."""
        repository = mirror.repository
        wanted = [
            b for b in dict.fromkeys((self.kept.branch, repository.development, repository.production)) if mirror.tip(b)
        ]
        refspecs = [f"+refs/heads/{branch}:refs/remotes/origin/{branch}" for branch in wanted]
        receiver = f"--receive-pack={self._far_end('receive-pack')}"
        # Git 2.39 breaks off a push of several branches from a shallow repository.
        for batch in [[each] for each in refspecs] if mirror.objects.repo.is_shallow else [refspecs]:
            mirror.run("push", "--quiet", receiver, str(self.folder), *batch, timeout=_SECONDS)
        return [f"origin/{branch}" for branch in wanted if branch in (self.kept.branch, repository.development)]

    def send(self, mirror: Mirror) -> str:
        """Copy the task's branch into the mirror, apart from its branches. Returns the tip."""
        staged = f"refs/staged/{self.kept.item_id}"
        options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no")
        try:
            mirror.run(
                *("-c", "fetch.fsckObjects=true", "fetch", *options, f"--upload-pack={self._far_end('upload-pack')}"),
                *(str(self.folder), f"+refs/heads/{self.kept.branch}:{staged}"),
                timeout=_SECONDS,
            )
        except git.GitFailed as error:
            raise Refused(f"{self.kept.branch} cannot be read from the clone: {error.output[-1000:]}") from None
        return mirror.run("rev-parse", "--verify", f"{staged}^{{commit}}")

    def require_own_branch(self) -> None:
        if self.attempt("symbolic-ref", "--quiet", "HEAD")[1] != f"refs/heads/{self.kept.branch}":
            raise Refused(
                f"the clone is not on {self.kept.branch}", hint=f"bring your work there: git switch {self.kept.branch}"
            )

    def _far_end(self, program: str) -> str:
        return shlex.join([*self.prefix, "git", *_QUIET, "-c", "receive.shallowUpdate=true", program])


@contextmanager
def of_run(session: Session, run: Run) -> Iterator[tuple[Clone, Mirror]]:
    """Makes the clone if it is missing. Nothing else of Mustered's touches it meanwhile."""
    item = queue.item_of(session, run)
    if item is None or not folders.has_clone(session, run):
        raise Refused(
            "this run has no clone", hint="the builtin and command runtimes get one, on a board with a repository"
        )
    folder, mirror = folders.of_run(session, run), Mirror.of(session, item.board)
    with held(folder):
        kept = KEPT.get(session.state, folder.name)
        yield (
            (Clone(session, folder, kept) if kept and folder.exists() else _make(session, folder, item, mirror, kept)),
            mirror,
        )


def prepare(session: Session, run: Run) -> str | None:
    """Before a run starts. Returns why the clone may be out of date."""
    agent = queue.agent_of(session, run)
    if not (agent and folders.has_clone(session, run)):
        return None
    item, trouble = queue.item_of(session, run), None
    assert item
    try:
        with (mirror := Mirror.of(session, item.board)).held():
            mirror.fetch()
    except MusteredError as error:
        trouble = error
    with of_run(session, run) as (clone, mirror):
        clone.note(confined=bool(clone.prefix), unpushed_at=None)
        try:
            if runs.count(session.state, RunStatus.RUNNING, item_id=item.id) == 1:
                _unlock(clone)
            _sign_as(clone, agent)
            upstreams = clone.receive(mirror)
            for upstream in upstreams if clone.is_clean() else ():
                clone.attempt("merge", "--quiet", "--ff-only", upstream)
        except MusteredError as error:
            trouble = error
    return f"The clone could not be brought up to date: {trouble.message}" if trouble else None


def sweep(session: Session) -> None:
    """Remove the clones of items that are done or deleted, unless they hold unpushed work."""
    for name, kept in KEPT.all(session.state).items():
        if any(item.is_open for item in session.view.matching(kept.item_id)):
            continue
        if (kept.unpushed_at or "") > instant(session.now - _BETWEEN_LOOKS):
            continue
        clone = Clone(session, folders.clones(session) / name, kept)
        with held(clone.folder):
            if runs.count(session.state, RunStatus.RUNNING, item_id=kept.item_id):
                continue
            if clone.folder.exists() and _may_hold_work(clone):
                clone.note(unpushed_at=instant(session.now))
            else:
                _remove(clone.folder)
                KEPT.delete(session.state, name)


def _may_hold_work(clone: Clone) -> bool:
    try:
        return clone.holds_unpushed_work()
    except MusteredError:
        return True


def _make(session: Session, folder: Path, item: Item, mirror: Mirror, earlier: Kept | None) -> Clone:
    """It gets its name last, so a clone that was cut off while it was made is never used."""
    if folder.exists():
        raise Refused(f"{folder} is in the way of {item.ref}'s clone", hint="save what you need from it, and delete it")
    mirror.require(mirror.repository.development)
    kept = replace(earlier, confined=False) if earlier else Kept(item.id, item.ref, _branch_for(mirror, item), False)
    draft = Clone(session, folder.with_suffix(".new"), kept)
    _remove(draft.folder)
    draft.folder.mkdir()
    draft.run("init", "--quiet", "--template=")
    draft.run("checkout", "--quiet", "--no-track", "-b", kept.branch, draft.receive(mirror)[0])
    clone = Clone(session, folder, kept)
    clone.note(confined=bool(draft.prefix))
    draft.folder.rename(folder)
    return clone


def owners(mirror: Mirror) -> dict[str, str]:
    """The ids of the items that have a clone, by their branches."""
    kept = KEPT.all(mirror.session.state)
    return {each.branch: each.item_id for name, each in kept.items() if name.startswith(mirror.repository.id)}


def _branch_for(mirror: Mirror, item: Item) -> str:
    """The plain name may be a renumbered item's, or hold what an earlier board with this key left unmerged."""
    plain, own = TASK_BRANCHES + item.ref, f"{TASK_BRANCHES}{item.ref}-{item.id}"
    if plain in owners(mirror) or mirror.tip(own):
        return own
    if (tip := mirror.tip(plain)) and mirror.lacks(mirror.repository.development, tip):
        last_worked_on = datetime.fromtimestamp(min(mirror.objects.commit(tip).commit_time, 2**35), UTC)
        return own if stamp(last_worked_on) < (item.created or "") else plain
    return plain


def _unlock(clone: Clone) -> None:
    """A run that is killed can leave git's lock behind, and no file tool reaches it."""
    if (lock := clone.folder.resolve() / ".git/index.lock").resolve() == lock and lock.is_file():
        lock.unlink()


def _sign_as(clone: Clone, agent: Member) -> None:
    clone.run("config", "user.name", agent.name)
    clone.run("config", "user.email", agent.commit_email)


def _remove(folder: Path) -> None:
    """Moved aside first, so that half a clone never keeps its name. Read-only folders go too."""
    if folder.exists():
        with TemporaryDirectory(dir=folder.parent, ignore_cleanup_errors=True) as trash:
            folder.rename(Path(trash) / folder.name)


@contextmanager
def held(folder: Path) -> Iterator[None]:
    locks = folder.parent / ".locks"
    locks.mkdir(parents=True, exist_ok=True)
    with locked(locks / folder.name[-1]):
        yield
