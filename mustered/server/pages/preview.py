"""A pull request's preview, while it starts or after it has ended. One that runs is opened in its place."""

from urllib.parse import quote

from flask import request

from mustered.code.previews import actions, obstacles, origins
from mustered.code.pulls import pull_requests
from mustered.server.pages.layout import Values, page
from mustered.store.session import Session
from mustered.store.state.repositories import REPOSITORIES


@page(
    "preview_page.html", "/items/<ref>/pulls/<int:number>/preview", reads=[actions.get_preview, actions.list_previews]
)
def preview(session: Session, ref: str, number: int) -> Values:
    item = session.view.item(ref)
    pull, repository = pull_requests.of_item(session, item, number), REPOSITORIES.all(session.state)[item.board]
    lack_of_room = actions.lack_of_room(session, pull)
    entrance = f"/previews/{origins.name_of(session.state, pull)}?path={quote(request.args.get('path', '/'))}"
    return {
        "item": item,
        "board": session.view.board(item.board),
        "pull": pull,
        "command": repository.preview,
        "preview": actions.latest(session, item, pull),
        "entrance": request.script_root + entrance,
        "obstacle": obstacles.find(session) or lack_of_room,
        "others": [
            each for each in actions.list_previews(session).items if (each.ref, each.number) != (item.ref, number)
        ],
    }
