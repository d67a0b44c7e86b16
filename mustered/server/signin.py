"""Signing in: by one-time link, by invitation, with a key, and through an OpenID Connect provider."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.flask_client import OAuth
from flask import Blueprint, current_app, redirect, render_template, request
from flask import session as flow
from flask.typing import ResponseReturnValue
from joserfc.errors import JoseError
from requests import RequestException

from mustered.messaging import signin_links
from mustered.model.errors import MusteredError, NotFound, Unauthenticated, Unreachable
from mustered.model.members import Member
from mustered.server import signin_options
from mustered.server.access import Gate, csrf_token
from mustered.store.session import DAEMON, Caller, Session
from mustered.store.state import credentials, state
from mustered.store.state.credentials import ONE_TIME, Kind
from mustered.tracker.team import invitations, signin_resets
from mustered.tracker.team.invitations import IDENTITY_PROVIDERS

_FAILURES_A_MINUTE = 10


class TooManyAttempts(MusteredError):
    code = "too_many_attempts"


class Throttle:
    """Counts each address's failed sign-ins."""

    def __init__(self) -> None:
        self._failures: deque[tuple[float, str | None]] = deque(maxlen=10_000)
        self._lock = threading.Lock()

    @contextmanager
    def attempt(self) -> Iterator[None]:
        with self._lock:
            recent = sum(who == request.remote_addr and when > time.monotonic() - 60 for when, who in self._failures)
        if recent >= _FAILURES_A_MINUTE:
            raise TooManyAttempts("too many sign-ins have failed", hint="wait a minute")
        try:
            yield
        except Unauthenticated:
            with self._lock:
                self._failures.append((time.monotonic(), request.remote_addr))
            raise


def blueprint(gate: Gate) -> Blueprint:
    routes, throttle = Blueprint("signin", __name__), Throttle()

    def admit(caller: Caller, *, by_reset: bool = False) -> ResponseReturnValue:
        def start(session: Session) -> ResponseReturnValue:
            is_told = not by_reset and (signin_resets.lately_used(session) or invitations.lately_used(session))
            page = "/settings/profile" if is_told else "/"
            secret = invitations.start_browser_session(session.state, session.actor, session.now)
            credentials.sign_out(session.state, gate.browser_secret(request.headers))  # Its cookie is replaced.
            return redirect(request.script_root + page, 303), gate.keeping(secret)

        return Session.run(gate.workspace, caller, start)

    def redeem(kind: Kind, secret: str) -> ResponseReturnValue:
        with throttle.attempt():
            if question := _ask_before_changing_over(gate, kind, secret):
                return question
            caller = gate.authenticate(kind, secret)
            if kind is Kind.INVITATION:
                Session.run(gate.workspace, caller, lambda session: invitations.check_sender(session, session.actor))
            elif kind is Kind.RESET:
                Session.run(gate.workspace, caller, lambda session: signin_resets.carry_out(session, signin_links.tell))
            return admit(caller, by_reset=kind is Kind.RESET)

    @routes.route("/signin/", methods=["GET", "POST"])
    @routes.route("/join/", methods=["GET", "POST"])
    @routes.route("/join/<secret>", methods=["GET", "POST"])
    def by_page(secret: str = "") -> ResponseReturnValue:
        """The page posts the link's fragment. Under /join it waits for a click, as chat apps open links to preview."""
        if request.method != "POST":
            return render_template("join.html", at_once=request.path == "/signin/", **signin_options.ways_in(gate))
        secret = secret or request.form.get("secret", "")
        return redeem(next((kind for kind in ONE_TIME if secret.startswith(kind)), Kind.INVITATION), secret)

    @routes.post("/signin-with-key")
    def by_key() -> ResponseReturnValue:
        """That gives a key nothing new, since it can make a sign-in link."""
        with throttle.attempt():
            try:
                return admit(gate.authenticate(Kind.KEY, request.form.get("key", "").strip()))
            except Unauthenticated as refusal:  # Its own advice, to make a new key, takes a sign-in.
                raise Unauthenticated(refusal.message, hint="copy it again, or choose another way in") from None

    @routes.post("/signin-by-chat")
    def by_chat() -> ResponseReturnValue:
        """The answer is the same for anyone, so it tells a stranger nothing."""
        Session.run(gate.workspace, DAEMON, lambda session: signin_links.request(session, request.form.get("who", "")))
        return render_template("link_sent.html", **signin_options.ways_in(gate))

    @routes.get("/signin/<secret>")
    def by_link(secret: str) -> ResponseReturnValue:
        return "" if request.method == "HEAD" else redeem(Kind.LINK, secret)

    @routes.get("/sso/<name>")
    def to_provider(name: str) -> ResponseReturnValue:
        secret = gate.browser_secret(request.headers)
        flow["linking"] = bool(secret) and request.args.get("link") == csrf_token(f"link {secret}")
        with _client(gate, name) as client:
            sent: ResponseReturnValue = client.authorize_redirect(f"{gate.url}/sso/{name}/callback")
            return sent

    @routes.get("/sso/<name>/callback")
    def from_provider(name: str) -> ResponseReturnValue:
        with throttle.attempt(), _client(gate, name) as client:
            identity, email = _identify(client, name)
            signed_in = (
                gate.authenticate(Kind.BROWSER, gate.browser_secret(request.headers))
                if flow.pop("linking", False)
                else None
            )

            def find(session: Session) -> Member:
                return invitations.member_signing_in(session, identity, email, session.actor if signed_in else None)

            member = Session.run(gate.workspace, signed_in or DAEMON, find)
            return admit(Caller(member.handle, member.id))

    @routes.post("/api/signout")
    def sign_out() -> ResponseReturnValue:
        gate.caller(request.method, request.headers)
        with state.opened(gate.workspace) as db:
            credentials.sign_out(db, gate.browser_secret(request.headers))
        return {"message": "Signed out"}

    return routes


def signed_in(gate: Gate) -> Member | None:
    """Whoever this browser is signed in as."""
    with suppress(Unauthenticated):
        caller = gate.authenticate(Kind.BROWSER, gate.browser_secret(request.headers))
        return Session.run(gate.workspace, caller, lambda session: session.actor)
    return None


def _ask_before_changing_over(gate: Gate, kind: Kind, secret: str) -> str | None:
    """A page, where the link is for someone other than whoever is signed in. The link stays good."""
    me = signed_in(gate)
    if me is None or request.form.get("instead_of") == me.id:
        return None
    with Session.open(gate.workspace, DAEMON) as session:
        holder = credentials.holder_of(session.state, kind, secret, session.now)
        other = next((each for each in session.view.members.values() if each.id == holder != me.id), None)
        warning = signin_options.warning(session, me)
    return render_template("change_over.html", me=me, other=other, secret=secret, warning=warning) if other else None


def _identify(client: Any, name: str) -> tuple[str, str | None]:
    """Who the provider says this is, and their address if it has verified that."""
    token = client.authorize_access_token()
    if not (claims := token.get("userinfo")):
        raise Unauthenticated(f"{name} did not say who you are", hint="it has to support OpenID Connect")
    issuer = claims["iss"]
    identity = f"{issuer} {claims['sub']}"
    # The standard lets a provider leave the address out of the ID token.
    if "email_verified" not in claims and "userinfo_endpoint" in client.server_metadata:
        more = client.userinfo(token=token)
        claims = more if more.get("sub") == claims["sub"] else claims
    return identity, verified_address(issuer, claims)


def verified_address(issuer: str, claims: Mapping[str, Any]) -> str | None:
    """Google checks an address that it does not host only once, and it may have changed hands since."""
    address = str(claims.get("email") or "")
    is_hosted = claims.get("hd") or address.lower().endswith(("@gmail.com", "@googlemail.com"))
    is_verified = claims.get("email_verified") in (True, "true") and (
        is_hosted or not issuer.endswith("accounts.google.com")
    )
    return address if is_verified else None


@contextmanager
def _client(gate: Gate, name: str) -> Iterator[Any]:
    with state.opened(gate.workspace) as db:
        provider, secret = IDENTITY_PROVIDERS.get(db, name), IDENTITY_PROVIDERS.secret(db, name)
    if provider is None:
        raise NotFound(f"there is no sign-in with “{name}”")
    options = {"scope": "openid email profile", "code_challenge_method": "S256", "default_timeout": 15}
    discovery = provider.issuer + invitations.DISCOVERY
    try:
        client = OAuth(current_app).register(
            f"sso-{name}",  # The state is kept under this name, so one provider cannot answer for another.
            client_id=provider.client_id,
            client_secret=secret,
            server_metadata_url=discovery,
            client_kwargs=options,
        )
        metadata = client.load_server_metadata()
        if str(metadata.get("issuer")).rstrip("/") != provider.issuer:
            raise Unreachable(f"{name} says that its issuer is {metadata.get('issuer')}", hint="check its issuer URL")
        # A provider that lists both may hold a client to the one that it was registered with: by default, basic.
        if "client_secret_basic" not in metadata.get("token_endpoint_auth_methods_supported", ["client_secret_basic"]):
            client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
        yield client
    except RequestException as error:
        raise Unreachable(f"{name} cannot be reached ({type(error).__name__})", hint="check its issuer URL") from None
    except (AuthlibBaseError, JoseError) as error:
        raise Unauthenticated(f"signing in with {name} failed: {error}", hint="try again") from None
