"""Holding the proofs of an item and its tasks against the repository, the operator's settings and the board's past."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from mustered.code.checks import runner
from mustered.code.mirrors.mirror import Mirror
from mustered.code.proofs import landed_commits, records, repeats
from mustered.code.proofs.landed_commits import Branch, HandReverts
from mustered.code.proofs.points import Point, Standing
from mustered.code.proofs.provenance import Provenance
from mustered.code.proofs.repeats import Repeat, Rerun
from mustered.model.code import Repository
from mustered.model.errors import MusteredError, NotFound, Refused
from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.proofs import Proof
from mustered.model.runs import Run
from mustered.model.words import counted
from mustered.registry.action import action
from mustered.rules.permissions import Permission
from mustered.runs import queue
from mustered.store import workspace_discovery
from mustered.store.git.objects import Objects
from mustered.store.index import proofs as index
from mustered.store.session import Session
from mustered.store.state.repositories import REPOSITORIES
from mustered.tracker.items import proofs
from mustered.tracker.items.proofs import Record


@frozen
class Verified:
    ref: str
    path: str
    summary: str | None
    """None where the file is gone, or was never a proof."""
    points: Sequence[Point]


@frozen
class Verification:
    ref: str
    holds: bool
    message: str
    records: Sequence[Verified]
    without_proof: Sequence[str]


def _has_landed(session: Session, run: Run) -> bool:
    """For an issue's owner, once there is something to verify."""
    item = queue.item_of(session, run)
    return bool(item and not item.parent and index.by_path(session.view, proofs.with_tasks(session.view, item)))


@action(Permission.READ, "POST /items/{ref}/verify", offered=_has_landed)
def verify(session: Session, ref: str) -> Verification:
    """Fetch the repository, and hold the proofs of an item and its tasks against it."""
    return verified(session, session.view.item(ref), Copies(session, fetches=True))


@action(Permission.PERSON, "POST /items/{ref}/verify/run 202")
def repeat_checks(session: Session, ref: str) -> Repeat:
    """Start the operator's checks afresh on each commit that an item and its tasks landed in. It returns at once."""
    item, copies = session.view.item(ref), Copies(session)
    reruns: dict[Rerun, None] = {}
    for record in proofs.of_item(session.view, item).records:
        if (board := copies.board_of(record)) is None or not copies.mirror(board).repository.checks:
            hint = f"an operator sets them with: mustered board repo {board or item.board + ' URL'} --check COMMAND"
            raise Refused(f"{board or item.board} has no checks here, and a record's commands are never run", hint=hint)
        if obstacle := runner.obstacle(copies.mirror(board)):
            raise obstacle
        # A record may be forged, and must not have code run that never landed.
        if not (branch := copies.branch(record)).holds(record.proof.commit):
            raise Refused(f"{record.proof.commit[:10]} is not on {branch.name}, so no check is run on it")
        reruns[Rerun(board, record.proof.commit)] = None
    if not reruns:
        raise _no_proof(item)
    return repeats.start(session, item.id, list(reruns))


@action(Permission.PERSON, "GET /items/{ref}/verify/run")
def get_repeated_checks(session: Session, ref: str) -> Repeat:
    """Get the latest repeat of an item's checks, as far as it has got."""
    item = session.view.item(ref)
    if repeat := repeats.latest(session, item.id):
        return repeat
    raise NotFound(f"the checks of {item.ref} were never repeated", hint=f"mustered verify {item.ref} --run")


class Copies:
    """Where each record's commits are looked for: a clone that the user names, or else the attached repository."""

    def __init__(self, session: Session, *, fetches: bool = False, clone: Path | None = None) -> None:
        self._session, self._fetches, self._mirrors = session, fetches, dict[str, Mirror]()
        self._attached = REPOSITORIES.all(session.state)
        self._clone = clone and _opened(clone)

    def board_of(self, record: Record) -> str | None:
        """The item may have moved to another board since, or the repository to another address."""
        own = record.ref.partition("-")[0]
        same = [key for key, repository in self._attached.items() if repository.id == record.proof.repository]
        then = (key for key in (record.proof.ref.partition("-")[0], *same) if key in same)
        return next(then, own if own in self._attached else None)

    def settings(self, record: Record) -> Repository | None:
        return self._attached.get(self.board_of(record) or "")

    def mirror(self, board: str) -> Mirror:
        if board not in self._mirrors:
            mirror = self._mirrors[board] = Mirror.of(self._session, board)
            if self._fetches:
                with mirror.held():
                    mirror.fetch()
        return self._mirrors[board]

    def branch(self, record: Record) -> Branch:
        proof, name = record.proof, record.proof.branch
        if (settings := self.settings(record)) and name not in (settings.development, settings.production):
            name = settings.production if proof.is_release else settings.development
        if self._clone:
            return Branch.in_clone(self._clone, name)
        if board := self.board_of(record):
            mirror = self.mirror(board)
            if self._fetches:
                with suppress(MusteredError):  # The verification says that the commit is missing.
                    mirror.fetch_pull(proof.pull, proof.head)
            return Branch(mirror.objects, name, mirror.tip(name))
        if (own := Branch.in_clone(Objects(self._session.workspace.git_dir), name)).has(proof.commit):
            return own  # The board lives in the code's repository.
        hint = f"name a clone of the code with: mustered verify {record.ref} --code DIR"
        raise NotFound(f"no repository is attached here to hold {record.ref} against", hint=hint)


def _opened(folder: Path) -> Objects:
    if repository := workspace_discovery.repository(folder):
        return Objects(repository.common_dir)
    raise NotFound(f"{folder} is not a git repository", hint="name a clone of the code")


def verified(session: Session, item: Item, copies: Copies) -> Verification:
    items, found = proofs.with_tasks(session.view, item), proofs.of_item(session.view, item)
    files, provenance = index.by_path(session.view, items), Provenance(session, items)
    results = list(_records(session, found.records, copies, provenance))
    for problem in (problem for problem in found.problems if not files[problem.path]):
        point = Point("record", Standing.MISMATCH, problem.message)
        results.append(Verified(items[Path(problem.path).name.partition(".")[0]].ref, problem.path, None, [point]))
    results += [Verified(items[item_id].ref, path, None, [point]) for item_id, path, point in provenance.removed(files)]
    if not results:
        raise _no_proof(item)
    wrong = [f"{r.ref} ({p.about})" for r in results for p in r.points if p.standing is Standing.MISMATCH]
    unknown = sum(point.standing is Standing.UNKNOWN for each in results for point in each.points)
    if wrong:
        message = (
            f"Found {counted(len(wrong), 'mismatch', 'mismatches')}: {', '.join(wrong[:10])}{', …' * (len(wrong) > 10)}"
        )
    else:
        message = f"Found no mismatch in {counted(len(results), 'proof')}"
        message += f", but {counted(unknown, 'point')} cannot be confirmed here" * bool(unknown)
    return Verification(item.ref, not wrong, message, results, found.without_proof)


def _records(session: Session, found: Sequence[Record], copies: Copies, provenance: Provenance) -> Iterator[Verified]:
    branches = [copies.branch(record) for record in found]
    by_hand = {
        tip: HandReverts(branch, [record.proof for record in found])
        for tip, branch in {branch.tip: branch for branch in branches}.items()
    }
    latest = {record.ref: record for record in found if not (record.proof.is_release or record.proof.reverts)}
    for record, branch in zip(found, branches, strict=True):
        proof = record.proof
        points = [provenance.of(record.path, proof), *landed_commits.points(branch, proof)]
        points.append(_checks(session, proof, copies.settings(record), is_own=provenance.is_own(proof)))
        points += [Point("checks", Standing.NOTE, f"it passed only at the second try: {each}") for each in proof.flaky]
        if revert := record.reverted_by or by_hand[branch.tip].of(proof):
            is_claimed = latest.get(record.ref) is record and not session.view.matching(proof.item_id)[0].is_open
            # An item that was reverted through Mustered was reopened, so whoever closed it again knew.
            is_wrong = is_claimed and not record.reverted_by
            text = f"{revert[:10]} took it back" + f", and {record.ref} is still done" * is_wrong
            points.append(Point("revert", Standing.MISMATCH if is_wrong else Standing.NOTE, text))
        yield Verified(record.ref, record.path, record.summary, points)


def _checks(session: Session, proof: Proof, settings: Repository | None, *, is_own: bool) -> Point:
    report = proof.checks
    if not (report and report.results):
        return Point("checks", Standing.NOTE, "it landed unchecked")
    if report.failure:
        return Point("checks", Standing.MISMATCH, f"it landed although this did not pass: {report.failure.command}")
    if report.tree != proof.tree:
        return Point("checks", Standing.MISMATCH, f"they ran on the tree {report.tree[:10]}, and another one landed")
    ran = [each.command for each in report.commands]
    listed = "; ".join(ran)
    today = (
        [records.as_recorded(session, each) for each in (settings.setup, *settings.checks) if each] if settings else []
    )
    if ran == today:
        return Point("checks", Standing.HOLDS, f"the commands are the operator's: {listed}")
    if is_own:
        return Point("checks", Standing.NOTE, f"the operator has changed the commands since. They were: {listed}")
    if not (settings and settings.checks):
        return Point("checks", Standing.UNKNOWN, f"no operator has set commands here to compare these with: {listed}")
    return Point("checks", Standing.MISMATCH, f"the record has {listed}, and the operator's are {'; '.join(today)}")


def _no_proof(item: Item) -> NotFound:
    return NotFound(f"{item.ref} has no proof", hint="one is written when Mustered lands its code, or a task's")
