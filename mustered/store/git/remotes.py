"""The remote that a workspace's branch follows. Nothing here runs under the write lock."""

import re
from collections.abc import Mapping
from enum import Enum

from propcache.api import cached_property

from mustered.model.errors import NotFound, Unreachable
from mustered.model.frozen import frozen
from mustered.model.names import new_id, one_line
from mustered.model.settings import PROPOSALS
from mustered.store.git import checkouts, git, heartbeats
from mustered.store.workspace import Workspace, read_ref

_RACES = (
    "fetch first",
    "non-fast-forward",
    "failed to update ref",
    "cannot lock ref",
    "incorrect old value",
    "reference already exists",
    "stale info",
)
_FETCHING = ("--quiet", "--refmap=", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--no-auto-gc")
"""Without `--refmap=`, git also follows the clone's own refspecs, and a mirror's force the remote's branch on ours."""
_NO_BRANCH = "couldn't find remote ref"
_ASIDES = ("warning:", "** ")
"""How git and ssh start the lines that they print on the way."""
SHA_256 = "it has SHA-256 object ids, and Mustered works only with SHA-1"
_OTHER_HASH = ("mismatched algorithms", "does not support this repository's hash algorithm")
_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@")


class Outcome(Enum):
    ACCEPTED = "accepted"
    RACED = "raced"
    DECLINED = "declined"


@frozen
class Remote:
    workspace: Workspace
    name: str
    branch: str

    @cached_property
    def url(self) -> str:
        """Everywhere that a push really goes, after git's rewriting, and without any password."""
        return ", ".join(self._git("remote", "get-url", "--push", "--all", self.name)[1].splitlines())

    @property
    def label(self) -> str:
        return f"{self.name}/{self.branch}"

    def tip(self, branch: str | None = None) -> str | None:
        """Where the branch stood at the last fetch or push."""
        return read_ref(self.workspace.git_dir, f"refs/remotes/{self.name}/{branch or self.branch}")

    def fetch(self) -> str | None:
        """Brings the branch, the proposals and the heartbeats. Returns the branch's tip, if the remote has one."""
        proposals = f"+refs/heads/{PROPOSALS}*:refs/remotes/{self.name}/{PROPOSALS}*"
        branch = f"+refs/heads/{self.branch}:refs/remotes/{self.label}"
        beats = heartbeats.REFSPECS
        code, _, complaint = self._git("fetch", "--prune", *_FETCHING, self.name, branch, proposals, *beats)
        if code and _NO_BRANCH not in complaint:
            raise self._unreachable(complaint)
        if code and self.tip():
            self._git("update-ref", "-d", f"refs/remotes/{self.label}")
        return None if code else self.tip()

    def look_for_board(self, *, always: bool) -> bool:
        """Fetches the branch, if it is there. A clone that fetches every branch knows already, unless `always`."""
        setting, refspec = f"remote.{self.name}.fetch", f"+refs/heads/{self.branch}:refs/remotes/{self.label}"
        fetched = self._git("config", "--get-all", setting)[1]
        is_narrow = bool(fetched) and "*" not in fetched
        if not (is_narrow or (always and fetched)):
            return False
        code, _, complaint = self._git("fetch", *_FETCHING, self.name, refspec)
        if code and is_narrow and _NO_BRANCH not in complaint:
            # Going on would start a second board.
            hint = f"try again once it can. If it has no board, run: git remote set-branches {self.name} '*'"
            raise Unreachable(f"{self.name} may have a board, and cannot be reached: {cause_in(complaint)}", hint)
        if is_narrow and not code:
            self._git("config", "--add", setting, refspec)
        return not code

    def fetch_refs(self, theirs: str, ours: str) -> None:
        """Those that start with the one prefix, to under the other."""
        code, _, complaint = self._git("fetch", *_FETCHING, self.name, f"+{theirs}*:{ours}*")
        if code:
            raise self._unreachable(complaint)

    def set_branch(self, branch: str, commit: str) -> tuple[Outcome, str]:
        """Never forced. An empty `commit` deletes the branch, if it stands where it was last seen.

        Also returns what the remote said. It checks nothing, so send a commit with `pushes.push`."""
        tracking = f"refs/remotes/{self.name}/{branch}"
        lease = [] if commit else [f"--force-with-lease={branch}:{self.tip(branch)}"]
        outcome, said = self._send({f"refs/heads/{branch}": commit}, *lease)
        if outcome is Outcome.ACCEPTED:
            self._git("update-ref", *((tracking, commit) if commit else ("-d", tracking)))
        return outcome, said

    def replace_own(self, refs: Mapping[str, str]) -> Outcome:
        """For this installation's own refs, which are no branches and hold nobody's work."""
        return self._send(refs, "--force")[0]

    def _send(self, refs: Mapping[str, str], *options: str) -> tuple[Outcome, str]:
        refspecs = (f"{commit}:{ref}" for ref, commit in refs.items())
        code, report, complaint = self._git_push(*options, self.name, *refspecs)
        outcome, said = push_outcome(code, report, complaint)
        # The answer may have been lost, or the failure be that of a second push URL.
        if outcome is None or (outcome is not Outcome.ACCEPTED and ", " in self.url):
            there = self._git("ls-remote", self.name, *refs)[1].splitlines()
            if all(f"{commit}\t{ref}" in there for ref, commit in refs.items()):
                return Outcome.ACCEPTED, ""
        if outcome is None:
            raise self._unreachable(complaint)
        return outcome, said

    def obstacle_to_pushing(self) -> str | None:
        """Tries everything but the sending, so it proves the login and not that a branch's rules would agree."""
        target = f"{self.workspace.head()}:refs/heads/{PROPOSALS}{new_id()}"
        try:
            code, _, complaint = self._git_push("--dry-run", self.name, target)
        except git.GitFailed as failure:
            return failure.output
        return cause_in(complaint) if code else None

    def follow(self) -> None:
        """Let plain `git pull` and `git status` know the remote too."""
        prefix = f"branch.{self.workspace.branch}"
        if f"{prefix}.remote" not in git.config(self.workspace.git_dir):
            self._git("config", f"{prefix}.remote", self.name)
            self._git("config", f"{prefix}.merge", f"refs/heads/{self.branch}")

    def distance(self) -> tuple[int, int]:
        """How many commits the branch is ahead and behind. Two that hold the same files are in step."""
        head, tip = self.workspace.head(), self.tip()
        if head == tip or (tip and self._git("diff-tree", "--quiet", head, tip)[0] == 0):
            return 0, 0
        counts = git.run(
            self.workspace.git_dir, "rev-list", "--count", *(("--left-right", f"{head}...{tip}") if tip else (head,))
        )
        ahead, _, behind = counts.partition("\t")
        return int(ahead), int(behind or 0)

    def _git_push(self, *args: str) -> tuple[int, str, str]:
        # In a mirror, a push would set the branch to what it sent, over any commit made meanwhile.
        unmirrored = git.settings([(f"remote.{self.name}.mirror", "false"), (f"remote.{self.name}.fetch", "^refs/*")])
        return self._git("push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no", *args, env=unmirrored)

    def _git(self, *args: str, env: Mapping[str, str] | None = None) -> tuple[int, str, str]:
        # No hooks: a commit could supply them, through a core.hooksPath inside the checkout.
        # The top folder, so that a relative URL means what it does to the user.
        folder = checkouts.main_root(self.workspace.git_dir) or self.workspace.git_dir
        result = git.attempt(folder, *git.NO_HOOKS, *git.durably(), *args, env=env, timeout=git.NETWORK_SECONDS)
        report, complaint = (
            _CREDENTIALS.sub("", text.decode(errors="replace")) for text in (result.stdout, result.stderr)
        )
        return result.returncode, report, complaint

    def _unreachable(self, complaint: str) -> Unreachable:
        return Unreachable(
            f"{self.name} cannot be reached: {cause_in(complaint)}", hint="your changes are safe here; sync again later"
        )


def cause_in(complaint: str) -> str:
    if any(sign in complaint for sign in _OTHER_HASH):
        return SHA_256
    lines = (line for line in complaint.strip().split("\n") if not line.lower().startswith(_ASIDES))
    return one_line(next(lines, complaint).removeprefix("fatal: "))


def push_outcome(status: int, report: str, complaint: str) -> tuple[Outcome | None, str]:
    """Of `git push --porcelain`, with what the remote said. None where it was not reached."""
    refusal = next((line.rpartition("\t")[2] for line in report.split("\n") if line.startswith("!")), None)
    if refusal is None:
        return None if status else Outcome.ACCEPTED, ""
    said = [line.removeprefix("remote:") for line in complaint.split("\n") if line.startswith("remote:")]
    raced = any(sign in refusal for sign in _RACES)
    return Outcome.RACED if raced else Outcome.DECLINED, one_line(" ".join(said) or refusal)[:500]


def configured(workspace: Workspace) -> dict[str, Remote]:
    config = git.config(workspace.git_dir)
    names = [key[len("remote.") : -len(".url")] for key in config if re.fullmatch(r"remote\..+\.url", key)]
    branch = config.get(f"branch.{workspace.branch}.merge", workspace.branch).removeprefix("refs/heads/")
    followed = config.get(f"branch.{workspace.branch}.remote")
    preferred = sorted(names, key=lambda name: (name != followed, name != "origin"))
    return {name: Remote(workspace, name, branch) for name in preferred}


def find(workspace: Workspace) -> Remote | None:
    """The one that the branch follows, else origin, else the first."""
    return next(iter(configured(workspace).values()), None)


def require(workspace: Workspace) -> Remote:
    if remote := find(workspace):
        return remote
    raise NotFound("this repository has no remote", hint="add one with: git remote add origin URL")
