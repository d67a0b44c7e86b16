"""A pull request."""

from flask import request

from mustered.code import repositories
from mustered.code.diffs import changes
from mustered.code.mirrors.mirror import Mirror
from mustered.code.pulls import pull_requests
from mustered.model.forges import PullState
from mustered.server.pages import long_lists
from mustered.server.pages.layout import Values, page
from mustered.store.session import Session
from mustered.store.state import merge_queue


@page("pull.html", "/items/<ref>/pulls/<int:number>", reads=[repositories.get_code, pull_requests.get_pull_request])
def pull(session: Session, ref: str, number: int) -> Values:
    item = session.view.item(ref)
    mirror = Mirror.of(session, item.board)
    commits = long_lists.shown("commits", pull_requests.MOST_LISTED)
    found = pull_requests.of_item(session, item, number)
    shown = pull_requests.detail(mirror, found, most_commits=commits, with_diff=False)
    is_checked = found.is_open and bool(merge_queue.checks_of(session.state, mirror.repository, found))
    code = None if shown.state is PullState.OPEN else repositories.get_code(session, ref)
    return {
        "code": code,
        "item": item,
        "board": session.view.board(item.board),
        "pull": shown,
        "change": changes.between(mirror, found.base_commit, found.head_commit, request.args.get("since")),
        "may_check_again": is_checked and not merge_queue.queued(session.state, found),
        "forge": mirror.forge.name,
    }
