"""Switching a board's sync with GitHub Issues on and off. Only the state says which repository that is."""

from typing import Annotated

from mustered.code.forges.github import connections, host, tokens
from mustered.code.forges.github.repository import GitHubRepository
from mustered.model.errors import NotFound, Refused
from mustered.model.frozen import frozen
from mustered.model.times import stamp
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.store.session import Session
from mustered.store.state.issue_syncs import LOOKS, PAIRINGS, Look, Pairing
from mustered.tracker import shapes
from mustered.tracker.boards import removed_boards
from mustered.tracker.shapes import BoardKey, Done, Page


@frozen
class IssueSync:
    board: str
    repository: str
    started: str
    looked: str | None
    trouble: str | None


@action(Permission.READ, "GET /github/issues", command="github issues status")
def list_issue_syncs(session: Session) -> Page[IssueSync]:
    """List the boards that stay in step with a repository's issues, and when each was last looked at."""
    removed_boards.catch_up(session)
    looks, found = LOOKS.all(session.state), []
    for key, each in PAIRINGS.all(session.state).items():
        if key not in session.view.boards:
            continue
        look = looks.get(key, Look())
        found.append(IssueSync(key, each.repository, each.started, look.when, look.trouble))
    return shapes.page(session.view, found)


@action(Permission.OPERATOR, "PUT /boards/{board}/github-issues", command="github issues on REPOSITORY")
def start_issue_sync(
    session: Session, repository: Annotated[str, Doc("As owner/name.")], board: BoardKey = None
) -> Done:
    """Keep a board in step with a repository's issues. Those that are open now come in on hold."""
    db, key = session.state, session.view.board(board).key
    removed_boards.catch_up(session)
    connection = connections.require(db)
    name = connection.host.repository(repository) or host.full_name(repository)
    tokens.retire(db, name)  # The App may have been given the permission only just now.
    found = GitHubRepository.open(db, name)
    if connection.app:
        installation = tokens.as_app(db).get(f"/repos/{name}/installation")
        if installation["permissions"].get("issues") != "write":
            hint = f"give it read and write access to issues, and accept that at {installation['html_url']}"
            raise Refused("the GitHub App may not change issues", hint=hint)
    for other in PAIRINGS.all(db).values():
        if other.repository_id == found.id and other.board != key:
            if other.board in session.view.boards:
                raise Refused(f"{other.board} is in step with {name} already", hint="switch that off first")
            PAIRINGS.delete(db, other.board)  # Or undoing that board's removal would make two.
    was = PAIRINGS.get(db, key)
    goes_on = was and (was.repository_id, was.repository) == (found.id, found.full_name)
    started = was.started if was and goes_on else stamp(session.now)
    PAIRINGS.put(db, key, Pairing(key, found.full_name, found.id, started, session.view.head))
    LOOKS.delete(db, key)
    return Done(f"{key} stays in step with the issues of {found.full_name}")


@action(Permission.OPERATOR, "DELETE /boards/{board}/github-issues", command="github issues off")
def stop_issue_sync(session: Session, board: BoardKey = None) -> Done:
    """Stop keeping a board in step with GitHub. Its items stay."""
    key = session.view.board(board).key
    if (was := PAIRINGS.get(session.state, key)) is None:
        raise NotFound(f"{key} is not in step with any repository's issues")
    PAIRINGS.delete(session.state, key)
    return Done(f"{key} no longer follows the issues of {was.repository}")
