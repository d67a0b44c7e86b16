"""A pull request."""

from flask import request

from mustered.model.hosting import PullState
from mustered.server.pages import lists
from mustered.server.pages.frame import Values, page
from mustered.shipping import pulls, repositories
from mustered.shipping.mirror import Mirror
from mustered.store import patches
from mustered.store.session import Session


@page("pull.html", "/items/<ref>/pulls/<int:number>")
def pull(session: Session, ref: str, number: int) -> Values:
    item = session.view.item(ref)
    mirror = Mirror.of(session, item.board)
    commits = lists.shown("commits", pulls.MOST_LISTED)
    shown = pulls.detail(mirror, pulls.of_item(session, item, number), request.args.get("path"), commits)
    parts = patches.by_file(shown.diff)
    code = None if shown.state is PullState.OPEN else repositories.get_code(session, ref)
    return {"code": code, "item": item, "board": session.view.board(item.board), "pull": shown, "parts": parts}
