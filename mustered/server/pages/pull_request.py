"""A pull request."""

from collections import Counter

from flask import request

from mustered.code import repositories
from mustered.code.diffs import changes, syntax
from mustered.code.diffs.spots import commit_named
from mustered.code.mirrors.mirror import Mirror
from mustered.code.pulls import pull_requests
from mustered.code.reviews import actions as review_actions
from mustered.code.reviews import threads, viewed_files
from mustered.model.forges import PullState
from mustered.rules.board_queries import parent_of
from mustered.server.pages import long_lists, pull_threads, pull_tree
from mustered.server.pages.layout import Values, page
from mustered.store.session import Session
from mustered.store.state import merge_queue
from mustered.tracker.items import reads


@page(
    "pull.html",
    "/items/<ref>/pulls/<int:number>",
    reads=[reads.get_item, repositories.get_code, pull_requests.get_pull_request, review_actions.list_review_threads],
)
def pull(session: Session, ref: str, number: int) -> Values:
    """The query may name an earlier commit: `at` in a link, and `held` where the page stays with what is being read."""
    syntax.prepare()
    item = session.view.item(ref)
    mirror, found = Mirror.of(session, item.board), pull_requests.of_item(session, item, number)
    most_commits = long_lists.shown("commits", pull_requests.MOST_LISTED)
    shown = pull_requests.detail(mirror, found, most_commits=most_commits, with_diff=False)
    asked = request.args.get("at") or request.args.get("held")
    asked = None if asked == found.head_commit else asked
    version = threads.version_of(session, found, asked)
    base, commit = (version.base, version.commit) if version else (found.base_commit, found.head_commit)
    whole = changes.between(mirror, base, commit)
    change = changes.between(mirror, base, commit, request.args.get("since"))
    discussion = threads.discussion(session, found, asked)
    cards = pull_threads.cards(session, found, discussion, change)
    is_checked = found.is_open and bool(merge_queue.checks_of(session.state, mirror.repository, found))
    return {
        "code": None if shown.state is PullState.OPEN else repositories.get_code(session, ref),
        "item": item,
        "issue": parent_of(session.view, item),
        "board": session.view.board(item.board),
        "pull": shown,
        "commit": commit,
        "parents": {each.id: next(iter(mirror.objects.parents(each.id)), None) for each in shown.commits},
        "change": change,
        "markable": {file.path for file in whole.files},
        "viewed": viewed_files.among(session, found, change.files),
        "tree": pull_tree.entries(change.files),
        "layout": "split" if request.cookies.get("diff-layout") == "split" else "unified",
        "discussion": discussion,
        "last_reviewed": commit_named(mirror, discussion.last_reviewed or ""),
        "cards": cards,
        "open_threads": Counter(card.placed.path for card in cards if card.state != "resolved"),
        "may_check_again": is_checked and not merge_queue.queued(session.state, found),
        "forge": mirror.forge.name,
    }
