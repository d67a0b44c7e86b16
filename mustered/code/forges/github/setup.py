"""Connecting GitHub, and finding the repositories that the connection covers."""

import secrets
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Annotated

from mustered.code.forges.github import (
    connections,
    credential_checks,
    handshakes,
    host,
    rate_limits,
    tokens,
    webhook_deliveries,
)
from mustered.code.forges.github.api import Api, Declined, Json
from mustered.code.forges.github.connections import BORROWERS, INSTALLATIONS, App, Connection, Secret
from mustered.code.forges.github.host import Host
from mustered.code.forges.github.service import is_connected
from mustered.model.errors import Invalid, NotFound, Refused, Unconfirmed, suggest
from mustered.model.findings import Finding, Level
from mustered.model.frozen import frozen
from mustered.model.times import stamp
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.store.session import Session
from mustered.tracker import inputs, shapes
from mustered.tracker.shapes import Done, Page
from mustered.tracker.team.keys import server_url

Url = Annotated[str | None, Doc("The address of GitHub Enterprise. Leave it out for github.com.")]
ApiUrl = Annotated[str | None, Doc("Only where the API is not at its usual place for that address.")]
Yes = Annotated[bool, Doc("Agree to forget the App that is connected now.")]
_MOST_FOUND = 50
_WHILE_TYPING_SECONDS = 20


@frozen
class InstallationShape:
    account: str
    url: str
    workflows: bool
    """Whether Mustered may push changes to .github/workflows."""
    repositories: Sequence[str] | None
    """Set where only some of the installation's are linked."""


@frozen
class GitHubStatus:
    connected: bool
    url: str | None = None
    app: App | None = None
    borrowed: bool = False
    """The App is that of the server's first organization."""
    login: str | None = None
    installations: Sequence[InstallationShape] = ()
    has_webhook_secret: bool = False
    last_delivery: str | None = None
    rate_limited_until: str | None = None


@frozen
class Next:
    message: str
    url: str | None
    """Where the operator's browser goes on, unless nothing is left to do."""


@frozen
class Webhook:
    url: str
    secret: str
    events: Sequence[str]


@frozen
class RepositoryShape:
    full_name: str
    description: str | None
    private: bool
    default_branch: str
    clone_url: str
    web_url: str


def findings(session: Session) -> Iterator[Finding]:
    """Pages show these too, so only someone at this machine's terminal waits for GitHub's answers."""
    yield from credential_checks.verify(session) if session.caller.is_local else credential_checks.last_known(session)
    if is_connected(session.state):
        last = webhook_deliveries.last_delivery(session.state)
        yield Finding(Level.OK, "GitHub", f"the last webhook came at {last}" if last else "polled: no webhook has come")


@action(Permission.PERSON, "GET /github", command="github status")
def get_github(session: Session) -> GitHubStatus:
    """Show how GitHub is connected. It holds no secret, and asks GitHub nothing."""
    db = session.state
    if (connection := connections.load(db)) is None:
        return GitHubStatus(connected=False)
    limited = rate_limits.limited_until(db)
    return GitHubStatus(
        connected=is_connected(db),
        url=connection.host.url,
        app=connection.app,
        borrowed=connection.lender is not None,
        login=connection.login,
        installations=[
            InstallationShape(each.account, each.url, each.workflows, sorted(each.repositories or ()) or None)
            for each in connections.installations(db, connection)
        ],
        has_webhook_secret=connections.has_secret(db, Secret.WEBHOOK),
        last_delivery=webhook_deliveries.last_delivery(db),
        rate_limited_until=stamp(limited) if limited else None,
    )


@action(Permission.OPERATOR, "POST /github/check")
def check_github(session: Session) -> Page[Finding]:
    """Ask GitHub whether the credential works, and whether the server can push the board there."""
    return shapes.page(session.view, credential_checks.verify(session))


@action(Permission.OPERATOR, "POST /github/app")
def create_github_app(
    session: Session,
    owner: Annotated[str | None, Doc("The GitHub organization that owns it. Leave it out for your account.")] = None,
    workflows: Annotated[bool, Doc("Let agents add and change CI workflows.")] = False,
    public: Annotated[bool, Doc("Let accounts other than its owner install it.")] = False,
    url: Url = None,
    api_url: ApiUrl = None,
    yes: Yes = False,
) -> Next:
    """Get the link at which GitHub creates an App for this server."""
    where, account = Host.typed(url, api_url), host.account(owner) if owner else None
    _confirm_forgetting(session, None, yes)
    link = handshakes.start_creating(session, where, account, public=public, workflows=workflows)
    return Next("Open the link to create the App", link)


@action(Permission.OPERATOR, "PUT /github/app")
def set_github_app(
    session: Session,
    app_id: Annotated[str, Doc("Its App ID or client ID.")],
    private_key: str,
    client_secret: Annotated[str | None, Doc("Lets the server's other organizations use the App.")] = None,
    webhook_secret: str | None = None,
    url: Url = None,
    api_url: ApiUrl = None,
    yes: Yes = False,
) -> Done:
    """Connect an App that exists already, or give the connected one a new key."""
    db, where, key = session.state, Host.typed(url, api_url), tokens.key_lines(private_key)
    given = {Secret.CLIENT: inputs.secret(client_secret or ""), Secret.WEBHOOK: inputs.secret(webhook_secret or "")}
    if not app_id.strip():
        raise Invalid("the App's id is empty", hint="it is at the top of the App's settings on GitHub")
    as_app = tokens.signed(db, where, app_id.strip(), key)
    app, installed = handshakes.app_from(as_app.get("/app")), as_app.get("/app/installations")
    _confirm_forgetting(session, connection := Connection(where, app), yes)
    handshakes.connect(session, connection, {**given, Secret.CREDENTIAL: key})
    if len(installed) == 1:
        handshakes.keep(session, installed[0], None)
    accounts = ", ".join(each.account for each in connections.installations(db, connection))
    return Done(f"Connected {app.name}" + (f" on {accounts}" if accounts else ". Next, install it or link an account"))


@action(Permission.OPERATOR, "PUT /github/token")
def set_github_token(session: Session, token: str, url: Url = None, api_url: ApiUrl = None, yes: Yes = False) -> Done:
    """Connect with a personal token, in place of an App."""
    where = Host.typed(url, api_url)
    if not (token := inputs.secret(token)):
        raise Invalid("the token is empty")
    # Its own allowance, since the old token's limit says nothing about this one.
    login = Api(session.state, where.api_url, token, "new token").get("/user")["login"]
    _confirm_forgetting(session, connection := Connection(where, login=login), yes)
    handshakes.connect(session, connection, {Secret.CREDENTIAL: token})
    return Done(f"Connected GitHub as {login}")


@action(Permission.OPERATOR, "DELETE /github", command="github disconnect")
def disconnect_github(session: Session, yes: Yes = False) -> Done:
    """Forget the credential and the installations. Nothing is removed on GitHub."""
    connections.require(session.state)
    _confirm_forgetting(session, None, yes)
    connections.remove(session.state)
    return Done("Disconnected GitHub")


@action(Permission.OPERATOR, "POST /github/installations", command="github install")
def install_github_app(session: Session) -> Next:
    """Get the link at which to install the App on an account, for all its repositories or chosen ones."""
    return Next("Open the link to install the App", handshakes.start_installing(session))


@action(Permission.OPERATOR, "PUT /github/installations/{account}", command="github link ACCOUNT")
def link_github_installation(session: Session, account: str) -> Next:
    """Use an installation that exists already. With a borrowed App, this gives a link at which to prove access."""
    if proof := handshakes.link(session, account=host.account(account)):
        return Next("Open the link to prove your access", proof)
    return Next(f"Linked {host.account(account)}", None)


@action(Permission.OPERATOR, "DELETE /github/installations/{account}", command="github unlink ACCOUNT")
def unlink_github_installation(session: Session, account: str) -> Done:
    """Stop using an installation in this organization. It stays on GitHub."""
    linked = {each.account.lower(): key for key, each in INSTALLATIONS.all(session.state).items()}
    if (key := linked.get(host.account(account).lower())) is None:
        raise NotFound(f"no installation on {account} is linked", hint=suggest(account, linked))
    INSTALLATIONS.delete(session.state, key)
    connections.access_changed(session.state)
    return Done(f"Unlinked {account}")


@action(Permission.OPERATOR, "POST /github/webhook", command="github webhook")
def create_github_webhook_secret(session: Session) -> Webhook:
    """Make the secret that GitHub signs its deliveries with. It is shown once, and replaces any older one."""
    if connections.require(session.state).lender:
        raise Refused("the App's webhook belongs to the server's first organization", hint="set it up there")
    webhook = Webhook(server_url(session) + webhook_deliveries.PATH, secrets.token_hex(32), webhook_deliveries.EVENTS)
    connections.set_secret(session.state, Secret.WEBHOOK, webhook.secret)
    webhook_deliveries.forget(session.state)
    return webhook


@action(Permission.OPERATOR, "GET /github/repositories")
def search_github_repositories(session: Session, query: str = "") -> Page[RepositoryShape]:
    """Find up to 50 repositories that a board can use, by words of their names or by a URL."""
    connection = connections.require(session.state)
    text = (connection.host.repository(query) or query).strip().lower()
    found = [
        RepositoryShape(
            r["full_name"], r["description"], r["private"], r["default_branch"], r["clone_url"], r["html_url"]
        )
        for r in _covered(session.state, connection)
        if not r.get("archived") and all(word in r["full_name"].lower() for word in text.split())
    ]
    found.sort(key=lambda r: (text not in (name := r.full_name.lower(), name.partition("/")[2]), name))
    return Page(found[:_MOST_FOUND], len(found), None, shapes.page(session.view, []).problems)


def _covered(db: sqlite3.Connection, connection: Connection) -> Iterator[Json]:
    if connection.app is None:
        personal = tokens.as_person(db, connection)
        yield from (r for r in personal.each("/user/repos", max_age=_WHILE_TYPING_SECONDS) if r["permissions"]["push"])
    for linked in connections.installations(db, connection):
        try:
            listing = tokens.for_listing(db, connection, linked)
            listed = list(listing.each("/installation/repositories", "repositories", max_age=_WHILE_TYPING_SECONDS))
        except Declined as refusal:
            if refusal.status in (403, 404):
                continue  # It was suspended or removed, which `doctor` reports.
            connections.access_changed(db)
            raise
        proved = linked.repositories
        yield from (r for r in listed if proved is None or proved.get(r["full_name"].lower()) == r["id"])


def _confirm_forgetting(session: Session, new: Connection | None, yes: bool) -> None:
    old = connections.load(session.state)
    if old and old.app and not (old.lender or yes or (new and connections.is_same(old, new))):
        others = ", also for the other organizations that use it" if BORROWERS.all(session.state) else ""
        raise Unconfirmed(
            f"this disconnects the App {old.app.name} and forgets its key{others}",
            hint="confirm with --yes",
        )
