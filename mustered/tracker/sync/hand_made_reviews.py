"""Files in `reviews/` that were committed by hand."""

from collections.abc import Iterable
from dataclasses import replace

from mustered.files.paths import Kind
from mustered.files.reviews import remark_in
from mustered.files.yaml_values import Bare
from mustered.model.changes import Entry
from mustered.model.items import Item
from mustered.model.reviews import Remark, Side
from mustered.model.times import instant
from mustered.store.git import commit_messages
from mustered.store.git.board_changes import Version
from mustered.store.git.history import History
from mustered.store.state import repositories
from mustered.store.transaction import Transaction
from mustered.tracker.items import adoption
from mustered.tracker.reviews import remarks


def adopt(tx: Transaction) -> None:
    """A file under any name becomes the word of its commit's author, whoever it says that it is by."""
    files = (
        file for file in tx.view.files(Kind.LOOSE_REVIEW) if tx.view.matching(file.key) or tx.view.resolve(file.key)
    )
    waiting = [(adoption.origin(tx, file.path), file) for file in files if tx.can_edit(file.path)]
    for came, file in sorted(waiting, key=lambda pair: (pair[0].time, pair[1].path)):
        if item := adoption.commented_on(tx, file.key, came.commit):
            with tx.attempt(file.path):
                doc, author = tx.document(file.path), tx.view.members.get(came.author)
                remark = remark_in(doc, came.id, item.id, came.author, instant(came.time))
                remark = replace(remark, is_agent=bool(author and author.is_agent), review=None, forge_id=None)
                remarks.add(tx, _on_its_pull(tx, item, remark), written=doc)
                tx.write({file.path: None})
                tx.say(item.ref, f"adopt a {'review' if remark.verdict else 'line comment'} from {came.author}")


def _on_its_pull(tx: Transaction, item: Item, remark: Remark) -> Remark:
    """Unless it says otherwise, that is the newest open one as it stands now."""
    pulls = [pull for pull in repositories.pulls_of(tx.state, item.id) if remark.pull in (None, pull.number)]
    if not (pull := min(pulls, key=lambda pull: not pull.is_open, default=None)):
        return remark
    commit = pull.head_commit if pull.head_commit.startswith(remark.commit) else remark.commit
    spot = remark.spot
    if spot and spot.side is Side.OLD and not spot.base:
        spot = replace(spot, base=pull.base_commit)
    return replace(remark, repository=pull.repository, pull=pull.number, commit=commit, spot=spot)


def hold_agents_to_their_own(tx: Transaction, history: History, entries: Iterable[Entry]) -> None:
    """What an agent commits by hand is its own word, and changes nobody else's."""
    for commit in dict.fromkeys(e.commit for e in entries if any(change.field == "review" for change in e.changes)):
        agent, parents = history.author(commit), tx.objects.parents(commit)
        if not agent.is_agent or len(parents) != 1 or commit_messages.action_ids(tx.objects.commit(commit).message):
            continue
        for (kind, _), (old, new) in history.differences.pairs(parents[0], commit).items():
            versions = [version for version in (old, new) if version and kind is Kind.REVIEW]
            item = next((item for version in versions for item in tx.view.matching(version.place.key)), None)
            if not (item and all(_is_as_left(tx, commit, version) for version in versions)):
                continue
            was, now = (history.differences.read(version).content for version in (old, new))
            if old and isinstance(was, Remark) and was.author != agent.name:
                tx.write({new.path: None} if new else {})
                tx.copy(old.commit, old.path)
                tx.say(item.ref, f"put back what {was.author} wrote, which {agent.name} changed")
            elif new and isinstance(now, Remark) and now.author != agent.name and tx.can_edit(new.path):
                tx.edit(new.path, {"author": agent.name, "agent": Bare("true")})
                tx.say(item.ref, f"sign a comment as {agent.name}, who committed it")


def _is_as_left(tx: Transaction, commit: str, version: Version) -> bool:
    return version.path not in tx.avoid and tx.objects.blob(tx.base, version.path) == tx.objects.blob(
        commit, version.path
    )
