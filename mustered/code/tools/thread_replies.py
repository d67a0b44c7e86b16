"""The replies and line comments that come with a hand-off. Their ids follow from the run, so none is sent twice."""

from collections.abc import Sequence
from dataclasses import replace

from typing_extensions import TypedDict

from mustered.code.reviews import sending, threads
from mustered.code.reviews.sending import NewComment
from mustered.model.code import Pull
from mustered.model.errors import Invalid, MusteredError
from mustered.model.items import Item
from mustered.model.names import new_id
from mustered.model.reviews import Remark, Verdict
from mustered.model.runs import Run
from mustered.store.session import Session
from mustered.store.state import repositories
from mustered.store.transaction import Transaction
from mustered.tracker.reviews import open_threads, remarks

_MOST = 200


class Reply(TypedDict):
    thread: str
    text: str


def checked(session: Session, run: Run, item: Item, given: Sequence[NewComment], commit: str = "") -> list[Remark]:
    """Nothing is written yet. A model may fill in what it does not need, so blank entries and values count as none."""
    if not (given := [each for each in given if each["text"].strip() or each.get("thread") or each.get("path")]):
        return []
    if len(given) > _MOST:
        raise Invalid(f"at most {_MOST} comments go with one call")
    if not (pull := open_threads.pull_of(session, item)):
        raise Invalid(f"{item.ref} has no pull request to comment on", hint="say it in your summary")
    version = threads.version_of(session, pull, commit or None) if any(each.get("path") for each in given) else None
    found: dict[str, Remark] = {}
    for place, each in enumerate(given, 1):
        meant = each | {"line": each.get("line") or None, "start_line": each.get("start_line") or None}
        try:
            remark = sending.comment(session, item, pull, version, meant)
        except MusteredError as error:
            raise Invalid(f"nothing was done, because of entry {place}: {error.message}", error.hint) from None
        remark_id = new_id(source=f"{run.id} {remark.thread} {remark.spot} {remark.text}".encode())
        found[remark_id] = replace(remark, id=remark_id)
    return list(found.values())


def write(tx: Transaction, item: Item, said: Sequence[Remark], review: tuple[Verdict, str] | None = None) -> None:
    """`review` is the verdict and the summary that they are sent with."""
    if said and (pull := open_threads.pull_of(tx, item) or _named(tx, said[0])):
        sent = {remark.id for remark in remarks.of_pull(tx, pull)}
        if new := [remark for remark in said if remark.id not in sent]:
            own = review and replace(remarks.new(tx, item, pull, review[1]), verdict=review[0], commit=new[0].commit)
            sending.write(tx, item, pull, new, own or None)


def _named(session: Session, remark: Remark) -> Pull | None:
    """An approval may have merged it already."""
    return repositories.get_pull(session.state, remark.repository, remark.pull or 0)
