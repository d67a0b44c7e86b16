"""Whether a landing wrote a record. The state knows its own landings, and the board's history shows what was typed."""

from collections.abc import Collection, Iterator

from propcache.api import cached_property

from mustered.code.proofs.points import Point, Standing
from mustered.code.proofs.records import WRITTEN
from mustered.files import paths
from mustered.model.frozen import frozen
from mustered.model.proofs import Proof
from mustered.store.git import commit_messages, git
from mustered.store.git.history import History
from mustered.store.git.objects import Objects
from mustered.store.session import Session

_ABOUT = "record"


@frozen
class _Edit:
    commit: str
    is_removal: bool


class Provenance:
    def __init__(self, session: Session, item_ids: Collection[str]) -> None:
        self._session, self._item_ids = session, item_ids
        self._history = History(Objects(session.workspace.git_dir))

    def is_own(self, proof: Proof) -> bool:
        """Whether this installation wrote exactly this."""
        return WRITTEN.get(self._session.state, proof.key) == proof

    def of(self, path: str, proof: Proof) -> Point:
        def mismatch(text: str) -> Point:
            return Point(_ABOUT, Standing.MISMATCH, text)

        edits = self._edits.get(path, [])
        latest = f"; it was last changed by {self._named(edits[-1].commit)}" if edits else ""
        for problem in self._session.view.problems(path=path):
            return mismatch(f"{problem.message}{latest}. The rest is about the record as it was before")
        if self.is_own(proof):
            return Point(_ABOUT, Standing.HOLDS, "it is what this installation wrote at the landing")
        if WRITTEN.get(self._session.state, proof.key):
            return mismatch(f"it is not what this installation wrote at the landing{latest}")
        if not edits:
            return mismatch("a merge of the board added it, and no landing")
        if (first := edits[0].commit) in self._history.shallow:
            return Point(_ABOUT, Standing.UNKNOWN, "it is older than this shallow clone of the board")
        if not self._is_an_action(first):
            return mismatch(f"no landing wrote it: it was committed by hand, by {self._named(first)}")
        if self._history.differences.content(first, path) != proof:
            return mismatch(f"it was altered after the landing{latest}")
        text = f"it is unchanged since {first[:10]}, which looks like Mustered's own commit"
        return Point(_ABOUT, Standing.UNKNOWN, f"{text}. Only the installation that landed it can confirm that")

    def removed(self, present: Collection[str]) -> Iterator[tuple[str, str, Point]]:
        """The records that landings wrote and the board lacks, each as its item's id, its path and the mismatch."""
        names = {path.partition("/")[2] for path in present}
        for path, edits in self._edits.items():
            place, first = paths.classify(path), edits[0].commit
            if place and path not in present and edits[-1].is_removal and self._is_an_action(first):
                names.add(path.partition("/")[2])
                yield (
                    place.key,
                    path,
                    Point(_ABOUT, Standing.MISMATCH, f"it was removed by {self._named(edits[-1].commit)}"),
                )
        for key in sorted(WRITTEN.keys(self._session.state)) if self._session.on_main else ():
            item_id, _, after = key.partition(".")
            if item_id in self._item_ids and (path := paths.proof(item_id, after)).partition("/")[2] not in names:
                text = f"this installation landed {after[:10]}, and the board has no record of that"
                yield item_id, path, Point(_ABOUT, Standing.MISMATCH, text)

    @cached_property
    def _edits(self) -> dict[str, list[_Edit]]:
        """By path, oldest first. One walk of the history serves all the items."""
        folders = {paths.proof(each, "", top).rpartition("/")[0] for each in self._item_ids for top in paths.PROOFS}
        options = ("--full-history", "--topo-order", "--no-renames", "--name-status", "--format=%H", "--root")
        log = git.run(
            self._session.workspace.git_dir,
            "log",
            "--no-show-signature",
            "--no-follow",
            *options,
            self._session.view.head,
            "--",
            *folders,
        )
        found: dict[str, list[_Edit]] = {}
        commit = ""
        for status, _, path in (line.partition("\t") for line in log.splitlines() if line):
            if not path:
                commit = status
            elif (place := paths.classify(path)) and place.key in self._item_ids:
                found.setdefault(path, []).insert(0, _Edit(commit, status == "D"))
        return found

    def _is_an_action(self, commit: str) -> bool:
        """A squash of the board's commits still quotes their ids."""
        return bool(commit_messages.action_ids(self._history.objects.commit(commit).message))

    def _named(self, commit: str) -> str:
        return f"{self._history.author(commit).name} in {commit[:10]}"
