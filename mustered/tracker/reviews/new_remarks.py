"""What was said on pull requests between two commits of the board, whoever committed it."""

from mustered.files import paths
from mustered.files.paths import Kind
from mustered.model.frozen import frozen
from mustered.model.reviews import Remark, Verdict
from mustered.rules import threads as thread_rules
from mustered.store.git.board_changes import Differences
from mustered.store.index import reviews as review_index
from mustered.store.session import Session


@frozen
class NewRemark:
    remark: Remark
    is_edit: bool
    thread: tuple[Remark, ...]
    """All of its thread, the start first. A review has none."""

    @property
    def asks(self) -> bool:
        """Whether a person wants something of an agent."""
        remark = self.remark
        has_a_point = remark.text or remark.resolved is False or remark.verdict is Verdict.CHANGES_REQUESTED
        return remark.is_persons and bool(has_a_point) and remark.verdict is not Verdict.APPROVED


def since(session: Session, differences: Differences, commit: str, item_id: str | None = None) -> list[NewRemark]:
    """Oldest first, up to the session's view. A file that changed counts only if it says something else."""
    was: dict[str, Remark | None] = {}
    item_ids = set()
    folders = (paths.review_folder(item_id, top) if item_id else top for top in paths.REVIEWS)
    for delta in (each for folder in folders for each in differences.objects.diff(commit, session.view.head, folder)):
        if (place := paths.classify(delta.path)) and place.kind is Kind.REVIEW:
            remark_id = paths.comment_parts(delta.path)[2]
            was[remark_id] = differences.content(commit, delta.path) if delta.old else was.get(remark_id)
            item_ids.add(place.key)
    said = review_index.of_items(session.view, item_ids) if item_ids else []
    threads, found = thread_rules.by_thread(said), []
    threads_of = {remark.id: tuple(own) for own in threads.values() for remark in own}
    for remark in (remark for remark in said if remark.id in was):
        old = was[remark.id]
        if old is None or (old.text, old.verdict) != (remark.text, remark.verdict):
            is_edit = old is not None and old.verdict is remark.verdict
            found.append(NewRemark(remark, is_edit, threads_of.get(remark.id, ())))
    return found
