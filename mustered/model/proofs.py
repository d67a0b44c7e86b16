"""The record that the board keeps of a landing. It shows what happened, and never decides anything."""

from collections.abc import Iterable

from mustered.model.checks import CheckReport, Result
from mustered.model.frozen import frozen
from mustered.model.words import counted


@frozen
class Proof:
    item_id: str
    ref: str
    repository: str
    """Its id, since an address may be private to the server."""
    pull: int
    branch: str
    """Where it landed."""
    head: str
    """The commit that was reviewed."""
    base: str
    """The branch's tip before the landing."""
    commit: str
    """The branch's tip after it. Pull requests that landed together share their base, commit and tree."""
    tree: str
    before: str
    after: str
    """With `before`, the stretch of the branch that holds this change alone."""
    landed: str
    author: str
    reviewer: str
    """Who approved the merge."""
    runs: tuple[str, ...] = ()
    checks: CheckReport | None = None
    """Of `tree`. None on a board without checks."""
    is_release: bool = False
    reverts: str | None = None
    """The `after` of the landing that this one takes back."""

    @property
    def key(self) -> str:
        """One landing of one item."""
        return f"{self.item_id}.{self.after}"

    @property
    def flaky(self) -> tuple[str, ...]:
        commands = self.checks.commands if self.checks else ()
        return tuple(each.command for each in commands if each.result is Result.FLAKY)

    @property
    def is_checked(self) -> bool:
        """Whether the tree that landed passed the board's checks."""
        report = self.checks
        return bool(report and report.results and report.tree == self.tree and not report.failure)

    @property
    def verdict(self) -> str:
        if self.checks and self.checks.failure:
            return "its checks failed"
        if not (self.checks and self.is_checked):
            return "unchecked"
        passed = counted(len(self.checks.results), "check") + " passed"
        return f"{passed}, {len(self.flaky)} flaky" if self.flaky else passed

    def summary(self, *, is_reverted: bool = False) -> str:
        """As “landed on develop as 3fa9c1d2e4: 2 checks passed”."""
        did = "released to" if self.is_release else "taken back from" if self.reverts else "landed on"
        return f"{did} {self.branch} as {self.after[:10]}: {self.verdict}" + " (since reverted)" * is_reverted


def reverts_among(oldest_first: Iterable[Proof]) -> dict[str, str]:
    """By each reverted landing's key, the commit that took it back. A revert takes all that stands of its item."""
    standing, reverts = dict[str, list[str]](), dict[str, str]()
    for proof in oldest_first:
        if proof.reverts:
            reverts |= dict.fromkeys(standing.pop(proof.item_id, ()), proof.after)
        elif not proof.is_release:
            standing.setdefault(proof.item_id, []).append(proof.key)
    return reverts
