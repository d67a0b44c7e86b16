"""The boards' repositories, and a pull request."""

from flask import request

from mustered.agents.sandbox.setup import get_sandbox
from mustered.integrations.github import setup
from mustered.server.pages.frame import Values, page
from mustered.shipping import pulls, repositories
from mustered.shipping.mirror import Mirror
from mustered.store.session import Session


@page("settings/repositories.html", "/settings/repositories")
def repository_settings(session: Session) -> Values:
    attached = {found.board: found for found in repositories.list_repositories(session).items}
    return {"attached": attached, "has_github": setup.is_connected(session.state), "sandbox": get_sandbox(session)}


@page("pull.html", "/items/<ref>/pulls/<int:number>")
def pull(session: Session, ref: str, number: int) -> Values:
    item = session.view.item(ref)
    mirror = Mirror.of(session, item.board)
    shown = pulls.detail(mirror, pulls.of_item(session, item, number), request.args.get("path"))
    parts = [f"diff --git {part}" for part in f"\n{shown.diff}".split("\ndiff --git ")[1:]]
    return {"item": item, "board": session.view.board(item.board), "pull": shown, "parts": parts}
