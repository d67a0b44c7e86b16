"""One call that finishes a task or a review, and ends the run.

Each step is skipped where it has been done, and the comment and the move come last, in one commit. So a call that
failed part way, or whose reply was lost, can be made again."""

import time
from collections.abc import Sequence
from typing import Annotated

from mustered.code import branch_conflicts, tool_offers
from mustered.code.merge_queue import merges
from mustered.code.mirrors.mirror import Mirror
from mustered.code.pulls import pull_requests, repository_events, repository_refresh
from mustered.code.reviews.sending import NewComment
from mustered.code.task_clones import task_folders
from mustered.code.tools import branch_tools, push_checks, thread_replies
from mustered.code.tools.thread_replies import Reply
from mustered.machines import run_folders
from mustered.model.boards import Column
from mustered.model.code import Pull
from mustered.model.errors import Conflict, Invalid, Refused
from mustered.model.forges import PullState
from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.merge_queue import Step
from mustered.model.names import new_id
from mustered.model.reviews import Remark, Verdict
from mustered.model.runs import Run
from mustered.registry.action import Doc, action
from mustered.rules import agent_review, merge_rights
from mustered.rules.board_queries import column_of
from mustered.rules.permissions import Permission
from mustered.rules.run_roles import Moment, moment_of
from mustered.runs import conflict_advice, pulled_runs, queue
from mustered.store.session import Session
from mustered.store.state import repositories
from mustered.store.transaction import Transaction
from mustered.tracker import unseen_words
from mustered.tracker.items import comments as item_comments
from mustered.tracker.items import edits, ranks
from mustered.tracker.reviews import open_threads


@frozen
class Finished:
    ref: str
    status: str
    assignee: str | None
    pull_request: int | None
    """The number of its latest one."""
    message: str


@action(Permission.AGENT, "POST /work/finish", offered=tool_offers.on_an_item)
def finish_task(
    session: Session,
    summary: Annotated[str, Doc("What you did and how you checked it. It becomes your comment.")],
    message: Annotated[str, Doc("The commit's, if not the item's title and your summary.")] = "",
    status: Annotated[str | None, Doc("A column, if not the next review or Done.", metavar="COLUMN")] = None,
    replies: Annotated[Sequence[Reply], Doc("Your answer in each review thread.", in_tool="To review threads.")] = (),
) -> Finished:
    """Commit, push and open a pull request if there is code, comment, hand your item on, and end your run."""
    run, item = _begin(session, summary)
    if _was_handed_on(session, run, item, summary):
        return _end(session, item)
    unseen_words.check_seen(session, f"finish {item.ref}", item)
    if item.assignee == run.agent and item.handed_off_by:
        raise Refused(f"you are reviewing {item.ref}", hint="call finish_review")
    if not merge_rights.may_push(session.actor, item):
        raise Refused(f"{item.ref} is not your open work", hint="comment on it, and call end_run")
    view, me = session.view, session.actor
    chosen = view.board(item.board).column(status) if status else None
    if not chosen and moment_of(view, me, item) is Moment.PLAN:
        hint = f'call end_run once it is planned; to close it, give status="{view.board(item.board).done.id}"'
        raise Refused(f"you are planning {item.ref}, and this would close it", hint)
    given = [NewComment(thread=reply["thread"], text=reply["text"]) for reply in replies]
    said = thread_replies.checked(session, run, item, given)
    if not chosen or chosen.handoff:
        open_threads.check_answered(session, item, {remark.thread for remark in said})
    notes = _deliver(session, run, item, summary, message.strip(), chosen)
    has_code = bool(_open_pull(session, item))
    column = chosen or agent_review.next_review(view, me, item, has_code=has_code)
    # On a board without a review, the item stays until someone merges its pull request.
    _record(session, run, item, summary, column or (None if has_code else view.board(item.board).done), said)
    return _end(session, item, *notes, conflict_advice.for_run(session, run))


@action(Permission.AGENT, "POST /work/review", offered=tool_offers.on_an_item, command="pr finish-review SUMMARY")
def finish_review(
    session: Session,
    summary: Annotated[str, Doc("What you checked, or what must change. It becomes your comment.")],
    approve: Annotated[bool, Doc("False sends it back to its author.")],
    commit: Annotated[str, Doc("To approve a pull request: the `commit` that you read.")] = "",
    comments: Annotated[Sequence[NewComment], Doc("On a `path` and `line`, or a reply in a `thread`.")] = (),
) -> Finished:
    """Comment, then approve and merge your item or send it back, and end your run."""
    run, item = _begin(session, summary)
    if _was_handed_on(session, run, item, summary):
        return _end(session, item)
    unseen_words.check_seen(session, f"finish the review of {item.ref}", item)
    if not (item.assignee == run.agent and item.handed_off_by):
        raise Refused(f"{item.ref} is not yours to review", hint="finish_task hands your own work on")
    board = session.view.board(item.board)
    column: Column | None = board.working or board.start
    said = thread_replies.checked(session, run, item, comments, commit)
    if approve:
        column = agent_review.next_review(session.view, session.actor, item, has_code=True)
        if not (pull := _open_pull(session, item)):
            column = column or board.done
        elif not commit:
            raise Invalid(f"say which commit of {pull.name} you approve", hint="get_pull_request gives `commit`")
        elif column:
            with (mirror := Mirror.of(session, item.board)).held():
                merges.check_reviewed(repository_refresh.refreshed(mirror, pull), commit)
        else:
            _merge(session, item, pull, commit, [remark for remark in said if remark.thread])
    _record(session, run, item, summary, column, said, Verdict.APPROVED if approve else Verdict.CHANGES_REQUESTED)
    return _end(session, item)


def _merge(session: Session, item: Item, pull: Pull, commit: str, replies: Sequence[Remark]) -> None:
    """Its landing closes the item. The replies go first, since no agent merges over an unanswered thread."""
    if replies:
        merges.check_reviewed(pull, commit)
        Transaction.run(session.workspace, session.caller, lambda tx: thread_replies.write(tx, item, replies))
    Session.run(
        session.workspace, session.caller, lambda now: merges.merge_pull_request(now, commit, number=pull.number)
    )


def _begin(session: Session, summary: str) -> tuple[Run, Item]:
    if not summary.strip():
        raise Invalid("the summary is empty")
    pull_requests.check_body(summary)
    run = pulled_runs.latest_run(session)
    if (item := queue.item_of(session, run)) is None:
        raise Refused("this run has no item", hint="call end_run")
    return run, item


def _comment_id(run: Run, summary: str) -> str:
    return new_id(source=f"{run.id} {summary}".encode())


def _was_handed_on(session: Session, run: Run, item: Item, summary: str) -> bool:
    if any(comment.id == _comment_id(run, summary) for comment in session.view.comments(item.id)):
        return True
    if run.ended or run.finished:
        raise Refused("your run is over, and nothing was done", hint="another run starts if there is more to do")
    return False


def _deliver(session: Session, run: Run, item: Item, summary: str, message: str, chosen: Column | None) -> list[str]:
    """Take the item's code as far as a pull request. Returns what stayed behind."""
    if not run_folders.repository_of(session, run):
        return []
    began, left = time.monotonic(), []
    review = agent_review.next_review(session.view, session.actor, item, has_code=False)
    if run_folders.has_clone(session, run) and pull_requests.clone_of(session, item):
        # Where its work takes no review, what the clone holds may be a test's leftovers.
        is_for_review = bool(message or review or moment_of(session.view, session.actor, item) is Moment.BUILD)
        left = _push(session, item, message or f"{item.ref}: {item.title}\n\n{summary}", is_for_review, chosen)
    mirror, branch = Mirror.of(session, item.board), pull_requests.head_of(session, item)
    if mirror.tip(branch) or not run.abilities.is_hosted:  # A run elsewhere may have pushed by itself.
        _open(mirror, item, summary, began)
    if review and not (chosen or _open_pull(session, item)):
        hint = f'do the work there; if {item.ref} needs no code, call again with status="{review.id}"'
        raise Refused(f"{branch} has nothing new to review", hint)
    return left


def _push(session: Session, item: Item, message: str, is_for_review: bool, chosen: Column | None) -> list[str]:
    """Returns what stayed behind."""
    with task_folders.callers_clone(session) as (clone, mirror):
        status, left = clone.require_own_branch(staging=is_for_review, message=message * is_for_review), []
        if status.in_submodules:
            left.append(f"Changes inside the submodule {', '.join(status.in_submodules)} stayed behind.")
        is_changed = status.is_merging or not status.is_clean
        if is_changed and is_for_review:
            branch_tools.commit(clone, status, message)
        elif is_changed and chosen:
            left.append("Changes that are not committed stayed behind.")
        elif is_changed:
            done = session.view.board(item.board).done.id
            raise Refused(
                f"your clone has changes, though {item.ref} needs no code",
                hint=f'call again with `message` to commit them for review, or with status="{done}" to leave them out',
            )
        tip = status.commit
        if (is_changed and is_for_review) or not mirror.objects.has(tip):
            tip = clone.send(mirror)
        if mirror.lacks(clone.kept.branch, tip) and _is_new(mirror, tip):
            push_checks.refuse_settings_files(mirror, tip)
            branch_tools.push(clone, mirror, tip)
        return left


def _is_new(mirror: Mirror, tip: str) -> bool:
    was_offered = repositories.has_ended_pull(mirror.session.state, mirror.repository.id, tip)
    return pull_requests.has_news(mirror, tip, mirror.repository.development, by_content=was_offered)


def _open(mirror: Mirror, item: Item, body: str, began: float) -> None:
    """A branch that cannot be merged would only come back, so its author mends it first."""
    with mirror.held():
        pull_requests.catch_up(mirror, item, fetched_since=began)
        tip, development = mirror.tip(pull_requests.head_of(mirror.session, item)), mirror.repository.development
        if not (tip and _is_new(mirror, tip)):
            return
        try:
            mirror.merged_tree(mirror.require(development), tip)
        except Conflict as clash:
            raise Conflict(
                f"your branch is pushed, but cannot be merged into {development}: {clash.message}",
                hint="call update_branch, resolve the conflicts, and call finish_task again",
            ) from None
        pull_requests.open_for(mirror, item, None, body)
    branch_conflicts.compare(mirror, item.id)


def _open_pull(session: Session, item: Item) -> Pull | None:
    own = (pull for pull in repositories.pulls_of(session.state, item.id) if not pull.is_release)
    return next((pull for pull in own if pull.is_open), None)


def _record(
    session: Session,
    run: Run,
    item: Item,
    summary: str,
    column: Column | None,
    said: Sequence[Remark],
    verdict: Verdict | None = None,
) -> None:
    def write(tx: Transaction) -> None:
        now = tx.view.item(str(item.name))
        if any(comment.id == _comment_id(run, summary) for comment in tx.view.comments(now.id)):
            return  # The same call, made again while the first was still at work.
        if column and (now.assignee, now.handed_off_by) != (item.assignee, item.handed_off_by):
            raise Conflict(f"{now.ref} has changed hands meanwhile", hint="call end_run")
        thread_replies.write(tx, now, said, (verdict, tx.mask(summary)) if verdict else None)
        item_comments.write_comment(tx, now, tx.mask(summary), _comment_id(run, summary))
        if column and (now := tx.item_at(now.path)).is_open:  # A comment closes a question.
            edits.change(tx, now, ranks.moved_to(now, column))

    Transaction.run(session.workspace, session.caller, write)


def _end(earlier: Session, item: Item, *notes: str | None) -> Finished:
    Session.run(earlier.workspace, earlier.caller, pulled_runs.finish_run)
    repository_events.tell_all(earlier)  # Its news has waited for the run to end.

    def outcome(session: Session) -> Finished:
        now = session.view.item(str(item.name))
        pull = next((each for each in repositories.pulls_of(session.state, now.id) if not each.is_release), None)
        column, holder = column_of(session.view, now), f", with {now.assignee}" if now.is_open and now.assignee else ""
        said = [f"{now.ref} is in {column.name if column else now.status}{holder}."]
        if pull and pull.state is not PullState.CLOSED:
            place = pull_requests.shape(session, pull).queue
            is_queued = place and place.step is not Step.REFUSED
            why = f", and {place.why}" if place and place.step is Step.HELD else ""
            said.append(f"Its {pull.name} is {'in the merge queue' if is_queued else pull.state}{why}.")
        message = " ".join(filter(None, (*said, *notes, "Your run is over.")))
        return Finished(now.ref, now.status, now.assignee, pull.number if pull else None, message)

    return Session.run(earlier.workspace, earlier.caller, outcome)
