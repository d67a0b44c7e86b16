"""The trips that an operator's browser makes to GitHub and back: to create the App, install it, and prove access."""

import secrets
from dataclasses import replace
from datetime import timedelta
from enum import StrEnum
from urllib.parse import quote, urlencode, urlsplit

from mustered.code.forges.github import connections, tokens, webhook_deliveries
from mustered.code.forges.github.api import Api, Json
from mustered.code.forges.github.connections import BORROWERS, INSTALLATIONS, App, Connection, Secret
from mustered.code.forges.github.host import Host
from mustered.model.errors import Forbidden, NotFound
from mustered.model.frozen import frozen
from mustered.model.names import new_id, slugify
from mustered.model.times import stamp
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import credentials
from mustered.store.state.issue_syncs import PAIRINGS
from mustered.store.state.records import Table
from mustered.store.state.state import file as state_file
from mustered.tracker.team import alerts
from mustered.tracker.team.keys import server_url

SETTINGS = "/settings/github"
_LIFETIME = timedelta(hours=1)


class Step(StrEnum):
    """The value ends the path that GitHub sends the browser back to."""

    CREATE = "created"
    INSTALL = "installed"
    AUTHORIZE = "authorized"


@frozen
class Handshake:
    step: Step
    host: Host
    account: str | None = None
    """Who is to own the App, or whose installation is wanted."""
    installation: int | None = None
    public: bool = False
    workflows: bool = False
    member_id: str = ""
    expires: str = ""


@frozen
class Registration:
    """The form that a browser posts to GitHub."""

    host: Host
    address: str
    manifest: Json


_HANDSHAKES = Table("handshake with GitHub", Handshake)


def start_creating(session: Session, host: Host, owner: str | None, *, public: bool, workflows: bool) -> str:
    state = _begin(session, Handshake(Step.CREATE, host, owner, public=public, workflows=workflows))
    return f"{server_url(session)}/github/new?state={state}"


def registration(session: Session, state: str) -> Registration:
    handshake, url = _pending(session, state, Step.CREATE), server_url(session)
    manifest = {
        "name": f"Mustered {slugify(session.view.settings.name, 'team')[:20]} {new_id(4)}",
        "url": url,
        "public": handshake.public,
        "redirect_url": f"{url}/github/{Step.CREATE}",
        "setup_url": f"{url}/github/{Step.INSTALL}",
        "callback_urls": [f"{url}/github/{Step.AUTHORIZE}"],
        "default_permissions": tokens.WORKING | (tokens.WORKFLOWS if handshake.workflows else {}),
    }
    # GitHub refuses a manifest whose webhook it could not reach.
    if url.startswith("https:"):
        manifest |= {
            "hook_attributes": {"url": url + webhook_deliveries.PATH},
            "default_events": webhook_deliveries.EVENTS,
        }
    owner = f"/organizations/{handshake.account}" if handshake.account else ""
    return Registration(handshake.host, f"{handshake.host.url}{owner}/settings/apps/new?state={state}", manifest)


def created(session: Session, state: str, code: str) -> str:
    """Each of the three returns from GitHub gives the address that the browser goes to next."""
    host = _finish(session, state, Step.CREATE).host
    api = Api(session.state, host.api_url, None, "anonymous")
    made = api.send("POST", f"/app-manifests/{quote(code, safe='')}/conversions")
    given = {
        Secret.CREDENTIAL: tokens.key_lines(made["pem"]),
        Secret.CLIENT: made["client_secret"],
        Secret.WEBHOOK: made["webhook_secret"],
    }
    connect(session, Connection(host, app_from(made)), given)
    return start_installing(session)


def connect(session: Session, connection: Connection, given: dict[Secret, str | None]) -> None:
    """Save a connection, and tell the operators of each sync of issues that cannot go on with it."""
    before = PAIRINGS.all(session.state)
    connections.save(session.state, connection, given)
    for key in before.keys() - PAIRINGS.all(session.state).keys():
        text = f"{key} no longer follows the issues of {before[key].repository}: GitHub's address has changed."
        once = f"issues off {key} {before[key].started}"
        alerts.alert(session, alerts.operators(session), text, once=once, page=SETTINGS)


def app_from(found: Json) -> App:
    return App(found["id"], found["name"], found["html_url"], found.get("client_id"))


def start_installing(session: Session) -> str:
    connection, app = connections.require_app(session.state)
    return f"{app.url}/installations/new?state={_begin(session, Handshake(Step.INSTALL, connection.host))}"


def installed(session: Session, state: str, installation: int | None) -> str:
    """An installation that was begun on GitHub has no state, and one that awaits an owner's consent has no id."""
    if not (state and installation):
        return server_url(session) + SETTINGS
    _finish(session, state, Step.INSTALL)
    return link(session, installation=installation) or server_url(session) + SETTINGS


def link(session: Session, *, account: str | None = None, installation: int | None = None) -> str | None:
    """The App's key is proof of access. An organization that only borrows the App gets an address to prove it at."""
    connection, app = connections.require_app(session.state)
    wanted = Handshake(Step.AUTHORIZE, connection.host, account, installation)
    if connection.lender:
        query = urlencode({"client_id": app.client_id, "state": _begin(session, wanted)})
        return f"{connection.host.url}/login/oauth/authorize?{query}"
    for found in tokens.as_app(session.state).each("/app/installations"):
        if _is_wanted(found, wanted):
            keep(session, found, None)
            return None
    raise NotFound(f"{app.name} is not installed on {account or 'that account'}", hint="install it there first")


def authorized(session: Session, state: str, code: str) -> str:
    """Anyone who can read one repository sees its installation, so only what the person administers is linked."""
    db, wanted = session.state, _finish(session, state, Step.AUTHORIZE)
    connection, app = connections.require_app(db)
    client = {"client_id": app.client_id, "client_secret": connections.secret(db, connection, Secret.CLIENT)}
    web = Api(db, connection.host.url, None, "anonymous")
    granted = web.send("POST", "/login/oauth/access_token", client | {"code": code}) if code else {}
    if "access_token" not in granted:
        raise Forbidden(f"GitHub did not confirm who you are ({granted.get('error', 'cancelled')})", hint="try again")
    person = Api(db, connection.host.api_url, granted["access_token"], f"person {session.actor.id}")
    for found in (each for each in person.each("/user/installations", "installations") if _is_wanted(each, wanted)):
        listed = person.each(f"/user/installations/{found['id']}/repositories", "repositories")
        if proved := {each["full_name"].lower(): each["id"] for each in listed if each["permissions"]["admin"]}:
            keep(session, found, proved, person.get("/user")["login"])
            return server_url(session) + SETTINGS
    raise Forbidden(
        f"you administer no repository of {wanted.account or 'that account'} that {app.name} is installed on",
        hint="leave it to someone who does, or install the App there first",
    )


def keep(session: Session, found: Json, proved: dict[str, int] | None, proved_by: str | None = None) -> None:
    connection, app = connections.require_app(session.state)
    with atomic(session.state):
        # Installing the App again gives an account a new id.
        current = tokens.installation_from(found, app.url, proved, proved_by)
        for key, old in INSTALLATIONS.all(session.state).items():
            if old.account.lower() == current.account.lower():
                INSTALLATIONS.delete(session.state, key)
        INSTALLATIONS.put(session.state, str(current.id), current)
        connections.access_changed(session.state)
    if connection.lender:
        with connections.other_state(connection.lender) as lender:
            if lender:
                BORROWERS.put(lender, str(state_file(session.workspace)), server_url(session))


def _is_wanted(found: Json, wanted: Handshake) -> bool:
    login = (found["account"] or {}).get("login", "")
    return login.lower() == wanted.account.lower() if wanted.account else bool(found["id"] == wanted.installation)


def _begin(session: Session, handshake: Handshake) -> str:
    """An App has one address to return to, so the state starts with the name of the organization that it is for."""
    state = f"{urlsplit(server_url(session)).path.removeprefix('/o/')}.{secrets.token_urlsafe(32)}"
    for key, old in _HANDSHAKES.all(session.state).items():
        if old.expires < stamp(session.now):
            _HANDSHAKES.delete(session.state, key)
    own = replace(handshake, member_id=session.actor.id, expires=stamp(session.now + _LIFETIME))
    _HANDSHAKES.put(session.state, credentials.digest(state), own)
    return state


def _pending(session: Session, state: str, step: Step) -> Handshake:
    found = _HANDSHAKES.get(session.state, credentials.digest(state))
    if not found or (found.step, found.member_id) != (step, session.actor.id) or found.expires < stamp(session.now):
        raise Forbidden(
            "this link has expired, was used, or is someone else's", hint="start again under Settings, GitHub"
        )
    return found


def _finish(session: Session, state: str, step: Step) -> Handshake:
    with atomic(session.state):
        found = _pending(session, state, step)
        _HANDSHAKES.delete(session.state, credentials.digest(state))
    return found
