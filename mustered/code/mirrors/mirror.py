"""The server's own copy of a repository. Every fetch, merge and push is made here, where no agent can write."""

import math
import os
import shlex
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from subprocess import CompletedProcess
from typing import TYPE_CHECKING

from propcache.api import cached_property

from mustered.code.forges import known_forges
from mustered.code.forges.forge import Forge
from mustered.code.forges.local import Local
from mustered.code.mirrors import dropped_commits, filtered_files
from mustered.code.mirrors.dropped_commits import DroppedCommits
from mustered.files import paths
from mustered.model.code import TASK_BRANCHES, Commit, Repository
from mustered.model.errors import Conflict, Forbidden, NotFound, Refused, Unreachable
from mustered.model.members import Member
from mustered.model.names import one_line
from mustered.model.times import stamp
from mustered.store.disk.locks import locked
from mustered.store.git import git, lfs, mirror_branches
from mustered.store.git.objects import Identity, Objects
from mustered.store.git.remotes import Outcome, cause_in, push_outcome
from mustered.store.session import Session
from mustered.store.state import repositories
from mustered.store.state.repositories import REPOSITORIES
from mustered.tracker.boards import removed_boards

if TYPE_CHECKING:
    import pygit2

FETCH_SECONDS = 900
_WAIT_SECONDS = 60
_DIFF = ("--no-ext-diff", "--no-textconv", "--no-color", "--find-renames", "--src-prefix=a/", "--dst-prefix=b/")

_fetched: dict[Path, float] = {}
"""By mirror: when this process began the last fetch that it finished."""


class MergeConflict(Conflict):
    """Its author has to mend the branch."""


def make(folder: Path) -> Path:
    if not (folder / "HEAD").exists():
        folder.mkdir(parents=True, exist_ok=True)
        git.run(folder, "init", "--bare", "--quiet", "--template=")
    return folder


@dataclass
class Mirror:
    """Its branches are the repository's, as last seen."""

    session: Session
    repository: Repository
    token: str | None = None

    @classmethod
    def of(cls, session: Session, board: str) -> "Mirror":
        removed_boards.catch_up(session)
        repository = REPOSITORIES.get(session.state, board)
        if repository is None:
            refuse_kept_elsewhere(session, f"repository of {board}")
            raise NotFound(f"{board} has no repository", hint=f"attach one with: mustered board repo {board} URL")
        return cls(session, repository, REPOSITORIES.secret(session.state, board))

    @cached_property
    def folder(self) -> Path:
        return make(mirror_branches.folder_of(self.session.workspace, self.repository.id))

    @cached_property
    def objects(self) -> Objects:
        return Objects(self.folder)

    @cached_property
    def _hosted(self) -> Forge | None:
        return known_forges.hosting(self.session.state, self.repository)

    @property
    def forge(self) -> Forge:
        """A local one refers to the mirror, so keeping it would keep the mirror's packs open until a collection."""
        return self._hosted or Local(self)

    @property
    def dropped(self) -> DroppedCommits:
        shared = {name for each in self.boards.values() for name in (each.development, each.production)}
        return DroppedCommits(self.session, self.repository.id, self.objects, mirror_branches.read(self.folder), shared)

    @property
    def boards(self) -> dict[str, Repository]:
        """Every board that has this repository, each with its own branches."""
        return {key: r for key, r in REPOSITORIES.all(self.session.state).items() if r.id == self.repository.id}

    @property
    def production_branches(self) -> set[str]:
        return {repository.production for repository in self.boards.values() if repository.has_releases}

    @contextmanager
    def held(self) -> Iterator[None]:
        """For whatever moves a branch or a pull request. It is never taken under the board's write lock."""
        with locked(self.folder / "mustered.lock", seconds=_WAIT_SECONDS):
            yield

    def run(self, *args: str, stdin: bytes = b"", timeout: float | None = None) -> str:
        return git.run(self.folder, *mirror_branches.OWN, *args, stdin=stdin, timeout=timeout)

    def attempt(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, timeout: float | None = None
    ) -> CompletedProcess[bytes]:
        return git.attempt(self.folder, *mirror_branches.OWN, *args, stdin=stdin, env=env, timeout=timeout)

    def tip(self, branch: str) -> str | None:
        return mirror_branches.read(self.folder).get(branch)

    def require(self, branch: str) -> str:
        if tip := self.tip(branch):
            return tip
        raise NotFound(f"the repository has no branch {branch}")

    def tips(self) -> dict[str, str]:
        return dict(mirror_branches.read(self.folder))

    def unpushed(self, *commits: str) -> list[str]:
        """What these hold and no branch does, newest first."""
        return self.run("rev-list", "--topo-order", *commits, "--not", *mirror_branches.ALL).split()

    def fetch(self, *, patiently: bool = False, unless_since: float = math.inf) -> None:
        """Only attaching and the chore are patient. Elsewhere a run or a person is waiting.

        Those who queue for the mirror can share a fetch: each gives the `time.monotonic` at which it began to wait."""
        began = time.monotonic()
        vars(self).pop("objects", None)  # libgit2 reads only once where a shallow history ends.
        if _fetched.get(self.folder, -math.inf) > unless_since:
            return
        pulls = repositories.open_pulls(self.session.state, self.repository.id)
        needed = {name for r in (self.repository, *self.boards.values()) for name in (r.development, r.production)}
        needed |= {name for pull in pulls for name in (pull.head, pull.base)}
        seconds = FETCH_SECONDS if patiently else git.NETWORK_SECONDS
        fetched = mirror_branches.fetch(self.folder, self._remote, self.repository.url, needed - {""}, seconds)
        self.dropped.note(fetched)  # First, since only the old tips show it.
        mirror_branches.write(self.folder, fetched)
        _fetched[self.folder] = began

    def fetch_pull(self, number: int, commit: str) -> None:
        """A hosted forge keeps a pull request's commits after its branch is deleted."""
        if not self.objects.has(commit) and (ref := self.forge.pull_ref(number)):
            wanted = ("--", self.repository.url, f"+{ref}:refs/mustered/pull")
            options, env = ("--quiet", "--no-tags", "--no-write-fetch-head"), self.forge.git_environment()
            self.attempt("fetch", *options, *wanted, env=env, timeout=git.NETWORK_SECONDS)
            if not self.objects.has(commit):
                text = f"the commits of #{number} cannot be fetched from {self.forge.name}"
                raise Unreachable(text, hint="try again later")

    def upload(self, pointers: Collection[lfs.Pointer]) -> None:
        with self._masked():
            lfs.upload(self.folder, self.repository.url, pointers, self.forge.git_environment())

    def download(self, pointers: Collection[lfs.Pointer]) -> None:
        if pointers:
            with self._masked():
                lfs.download(self.folder, self.repository.url, pointers, self.forge.git_environment())

    def default_branch(self) -> str | None:
        first = self._remote("ls-remote", "--symref", "--", self.repository.url, "HEAD").partition("\t")[0]
        return first.removeprefix("ref: refs/heads/") if first.startswith("ref: ") else None

    def push(self, commit: str, branch: str) -> bool:
        """Never forced. False where someone else's push came first."""
        self.refuse_board(branch)
        self.refuse_dropped(commit)
        if not self.tip(branch) and (others := mirror_branches.in_the_way(branch, self.tips())):
            raise Refused(f"the branch {others[0]} is in the way of {branch}", hint="have a person rename that branch")
        options = ("--porcelain", "--no-follow-tags", "--recurse-submodules=no", *self._into_a_checkout())
        arguments = ("push", *options, "--", self.repository.url, f"{commit}:refs/heads/{branch}")
        result = self.attempt(*arguments, env=self.forge.git_environment(), timeout=FETCH_SECONDS)
        report, complaint = (text.decode(errors="replace") for text in (result.stdout, result.stderr))
        outcome, said = push_outcome(result.returncode, report, complaint)
        if outcome is None:
            raise self._unreachable(complaint)
        if outcome is Outcome.DECLINED:
            raise Refused(f"the repository refused the push to {branch}: {self.session.mask(said)}")
        if outcome is Outcome.ACCEPTED:
            mirror_branches.write(self.folder, {**self.tips(), branch: commit})
        return outcome is Outcome.ACCEPTED

    def holds_the_board(self, branch: str) -> bool:
        """By its content, since one repository has many URLs."""
        return self.objects.blob(self.tip(branch), paths.SETTINGS) is not None

    def board_branches(self) -> list[str]:
        return [branch for branch, tip in self.tips().items() if self.objects.blob(tip, paths.SETTINGS)]

    def refuse_board(self, branch: str) -> None:
        if not branch.startswith(TASK_BRANCHES) and self.holds_the_board(branch):
            raise Forbidden(f"the branch {branch} holds a board, and code is never merged there")

    def refuse_dropped(self, commit: str) -> None:
        if lost := self.dropped.held_by(commit):
            hint = "the task's author calls update_branch, which keeps the other changes"
            raise Refused(f"the branch holds {dropped_commits.in_words(lost)}", hint=hint)

    def lacks(self, branch: str, commit: str) -> bool:
        tip = self.tip(branch)
        return not (tip and self.objects.is_ancestor(commit, tip))

    def commit(self, tree: str, parents: list[str], message: str, author: Member) -> str:
        who = Identity(author.name, author.commit_email)
        return self.objects.build_commit(tree, parents, message, who, self.session.now)

    def merged_tree(self, ours: str, theirs: str) -> str:
        """libgit2 runs no merge driver and no filter, so a file that has missed its filter is a conflict."""
        import pygit2

        if lost := self.dropped.held_by(theirs):
            raise MergeConflict(f"it holds {dropped_commits.in_words(lost)}, which update_branch leaves out")
        if not (base := self.objects.merge_base(ours, theirs)):
            raise Refused("the two branches have no commit in common")
        try:
            index = self.objects.repo.merge_commits(ours, theirs)
        except pygit2.GitError as error:
            if "invalid path" not in str(error):
                raise
            raise MergeConflict(f"git refuses a file's name ({error})") from None
        if files := conflicting_paths(index):
            raise MergeConflict(f"both sides changed {', '.join(files[:20])}{', …' * (len(files) > 20)}")
        if unsound := filtered_files.unsound_in_merge(self.objects, base, ours, theirs):
            raise MergeConflict(
                f"{filtered_files.listed(unsound)}, as .gitattributes asks. Once the branch has that rule, "
                "commit_changes mends a Git LFS file with squash=true, and takes any other out with discard"
            )
        return str(index.write_tree(self.objects.repo))

    def diff(self, base: str, head: str, *paths: str) -> str:
        done = self.attempt("diff", *_DIFF, base, head, "--", *paths)
        return done.stdout.decode(errors="replace")

    def added_lines(self, tip: str) -> str:
        """Of every commit that no branch has yet, with their messages."""
        log = self.attempt(
            "log", "-p", "--cc", "--text", *_DIFF, "--format=%w(0,1,1)%B", "-U0", tip, "--not", *mirror_branches.ALL
        )
        return "\n".join(
            line for line in log.stdout.decode(errors="replace").split("\n") if not line.startswith(("-", "@"))
        )

    def _into_a_checkout(self) -> tuple[str, ...]:
        """A checkout's hooks may be files that an agent wrote. Its branch moves only while it has no changes."""
        if not (Path(self.repository.url) / ".git").exists():
            return ()
        settings = ("core.fsmonitor=false", "receive.denyCurrentBranch=updateInstead")
        receiver = ("git", *git.NO_HOOKS, *(part for setting in settings for part in ("-c", setting)), "receive-pack")
        return (f"--receive-pack={shlex.join(receiver)}",)

    @contextmanager
    def _masked(self) -> Iterator[None]:
        try:
            yield
        except Unreachable as error:
            raise Unreachable(self.session.mask(error.message), error.hint) from None

    def _remote(self, *args: str, stdin: bytes = b"", timeout: float = git.NETWORK_SECONDS) -> str:
        result = self.attempt(*args, stdin=stdin, env=self.forge.git_environment(), timeout=timeout)
        if result.returncode:
            raise self._unreachable(result.stderr.decode(errors="replace"))
        return os.fsdecode(result.stdout)

    def _unreachable(self, complaint: str) -> Unreachable:
        cause = cause_in(self.session.mask(complaint))
        return Unreachable(f"{self.repository.url} cannot be reached: {cause}", hint="check its address and credential")


def conflicting_paths(index: "pygit2.Index") -> list[str]:
    return sorted({side.path for sides in index.conflicts or () for side in sides if side})


def summary(commit: "pygit2.Commit", *, merged: bool) -> Commit:
    subject = one_line(message_of(commit).strip().partition("\n")[0])[:300]
    author = one_line(commit.author.raw_name.decode(errors="replace"))[:100]
    seconds = min(max(commit.author.time, 0), 2**35)
    return Commit(str(commit.id), subject, author, stamp(datetime.fromtimestamp(seconds, UTC)), merged)


def message_of(commit: "pygit2.Commit") -> str:
    return commit.raw_message[:100_000].decode(errors="replace")


def refuse_kept_elsewhere(session: Session, what: str) -> None:
    """A teammate's clone has the board, but not the leader's state."""
    if leader := session.other_leader:
        text = f"this clone knows no {what}, since {leader} leads this workspace and keeps those"
        raise NotFound(text, hint="use that server's web app, or work through it with: mustered login URL")
