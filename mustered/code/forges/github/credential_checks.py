"""Whether the credential works, and whether the board's own repository can be pushed to and take pull requests."""

from collections.abc import Iterator
from datetime import timedelta

from mustered.code.forges.github import connections, tokens
from mustered.code.forges.github.connections import Connection
from mustered.code.forges.github.host import Host
from mustered.code.forges.github.repository import GitHubRepository
from mustered.model.errors import Busy, MusteredError
from mustered.model.findings import Finding, Level
from mustered.model.frozen import frozen
from mustered.model.times import stamp
from mustered.store import workspace_discovery
from mustered.store.git import remotes
from mustered.store.session import Session
from mustered.store.state import sync_record
from mustered.store.state.records import Table

AFTER_A_FAULT = timedelta(minutes=5)
_GOOD_FOR = timedelta(hours=1)
_TOPIC = "GitHub"
_BOARD = "board on GitHub"


@frozen
class Checked:
    revision: str
    when: str
    findings: tuple[Finding, ...]


_CHECKED = Table("github-checked", Checked)


def last_known(session: Session) -> list[Finding]:
    checked = _CHECKED.get(session.state, "")
    return list(checked.findings) if checked and checked.revision == connections.revision(session.state) else []


def is_due(session: Session) -> bool:
    checked = _CHECKED.get(session.state, "")
    if not (checked and (known := last_known(session))):
        return True
    has_fault = any(finding.level is Level.FAULT for finding in known)
    return checked.when < stamp(session.now - (AFTER_A_FAULT if has_fault else _GOOD_FOR))


def verify(session: Session) -> list[Finding]:
    db, revision = session.state, connections.revision(session.state)
    connection = connections.load(db)
    found = [*(_credential(session, connection) if connection else ()), *_board(session, connection)]
    if found or _CHECKED.get(db, ""):
        _CHECKED.put(db, "", Checked(revision, stamp(session.now), tuple(found)))
    return found


def _credential(session: Session, connection: Connection) -> Iterator[Finding]:
    db = session.state
    try:
        if connection.app is None:
            login = tokens.as_person(db, connection).get("/user")["login"]
            yield Finding(Level.OK, _TOPIC, f"connected as {login}")
        else:
            yield from _installations(session, connection)
    except MusteredError as error:
        yield _from_error(_TOPIC, error)


def _installations(session: Session, connection: Connection) -> Iterator[Finding]:
    linked = connections.installations(session.state, connection)
    if not (linked or connection.lender):
        yield Finding(Level.NOTE, _TOPIC, "the App is linked to no account", "mustered github install")
    for each in linked:
        found = tokens.as_app(session.state).find(f"/app/installations/{each.id}")
        if found is None:
            yield Finding(Level.FAULT, _TOPIC, f"the App was removed from {each.account}", "mustered github install")
            continue
        tokens.keep_current(session.state, each, found)
        granted = found["permissions"]
        lacking = [
            f"{level} {name.replace('_', ' ')}"
            for name, level in (tokens.READING | tokens.WRITING).items()
            if granted.get(name) not in (level, "write")
        ]
        if found.get("suspended_at"):
            yield Finding(Level.FAULT, _TOPIC, f"the App is suspended on {each.account}", f"lift that at {each.url}")
        elif lacking:
            text = f"on {each.account}, the App may not {' or '.join(lacking)}"
            yield Finding(Level.FAULT, _TOPIC, text, f"add that to the App's permissions, and accept it at {each.url}")
        else:
            yield Finding(Level.OK, _TOPIC, f"the App is installed on {each.account}")
        if each.repositories is not None and not each.proved_by:
            text = f"it is not known who linked {each.account}, so the link would outlast their access"
            yield Finding(Level.FAULT, _TOPIC, text, f"mustered github link {each.account}")
        if "actions" not in granted:
            text = f"on {each.account}, the App may not read actions, so it tells checks apart by name and time alone"
            yield Finding(Level.NOTE, _TOPIC, text, f"add that to the App's permissions, and accept it at {each.url}")


def _board(session: Session, connection: Connection | None) -> Iterator[Finding]:
    remote = remotes.find(workspace_discovery.main_line(session.workspace))
    name = (connection.host if connection else Host()).repository(remote.url) if remote else None
    if not (remote and name):
        return
    if sync_record.load(session.state).approved_url != remote.url:
        yield Finding(Level.NOTE, _BOARD, f"nobody has agreed to publish it to {name}", "mustered sync --yes")
        return
    if obstacle := remote.obstacle_to_pushing():
        fix = "give git on this machine a key or login that may write there"
        yield Finding(Level.FAULT, _BOARD, f"the server cannot push to {name}: {obstacle}", fix)
    else:
        yield Finding(Level.OK, _BOARD, f"the server can push to {name}")
    if connections.working(session.state) is None:
        yield Finding(
            Level.NOTE,
            _BOARD,
            "proposals open no pull requests until GitHub is connected",
            "mustered github create-app",
        )
        return
    try:
        if GitHubRepository.open(session.state, name).is_protected(remote.branch):
            text = f"{remote.branch} is protected: unless the server may bypass that, changes wait in a pull request"
            yield Finding(Level.NOTE, _BOARD, text)
    except MusteredError as error:
        yield _from_error(_BOARD, error, "proposals cannot open as pull requests: ")


def _from_error(topic: str, error: MusteredError, lead: str = "") -> Finding:
    return Finding(Level.NOTE if isinstance(error, Busy) else Level.FAULT, topic, lead + error.message, error.hint)
