"""The Flask application of one organization: what its pages and REST share."""

import asyncio
import secrets
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from flask import Flask, Response, jsonify, make_response, redirect, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from mustered.agents import connector_client, connectors
from mustered.bundled import DATA
from mustered.daemon.watcher import Watcher
from mustered.model.errors import MusteredError
from mustered.model.hints import without_commands
from mustered.server import extras, github, markup, pages, rest, signin, webhooks
from mustered.server.access import MAX_BODY_BYTES, Gate, status_of
from mustered.server.pages.frame import Frame
from mustered.store.credentials import Kind
from mustered.store.session import Session

if TYPE_CHECKING:
    from mustered.server.organizations import Organizations

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def flask_app(gate: Gate, watcher: Watcher, organizations: "Organizations") -> Flask:
    app, is_tls = (
        Flask("mustered", template_folder=DATA / "web/templates", static_folder=DATA / "web/static"),
        gate.url.startswith("https:"),
    )
    app.config.update(
        MAX_CONTENT_LENGTH=MAX_BODY_BYTES,
        # Flask's session holds only a single sign-on in progress.
        SECRET_KEY=secrets.token_bytes(32),
        SESSION_COOKIE_NAME=f"{gate.cookie}.sso",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=is_tls,
    )
    app.json.sort_keys = app.json.ensure_ascii = False  # type: ignore[attr-defined]
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.add_template_filter(markup.markdown)
    app.add_template_filter(without_commands)
    app.add_template_global(_with_query, "with_query")
    app.context_processor(lambda: {"base": request.script_root})
    _modules_of(pages)  # Importing one registers its pages.
    frame = Frame(gate, watcher, organizations)
    for routes in (
        rest.blueprint(gate),
        extras.blueprint(gate, organizations),
        signin.blueprint(gate),
        github.blueprint(gate),
        frame.blueprint(),
        *(module.blueprint(gate) for module in _modules_of(webhooks)),
    ):
        app.register_blueprint(routes)

    @app.get("/oauth/<_issuer>/callback")
    def connector_authorized(_issuer: str) -> ResponseReturnValue:
        with Session.open(
            gate.workspace, gate.authenticate(Kind.BROWSER, gate.browser_secret(request.headers))
        ) as session:
            session.require_operator("authorize connectors")
            back_at = f"{gate.url}{request.path}?{request.query_string.decode(errors='replace')}"
            name = asyncio.run(
                connector_client.finish_authorization(gate.workspace, gate.url, back_at, session.actor.id)
            )
            connectors.refresh_connector(session, name)
        return redirect(f"{request.script_root}/settings/connectors", 303)

    @app.errorhandler(MusteredError)
    def refused(error: MusteredError) -> Response:
        return _error(gate, error, status_of(error))

    @app.errorhandler(HTTPException)
    def not_served(failure: HTTPException) -> Response:
        hint = "/api/help lists the routes" if request.path.startswith("/api") and failure.code != 413 else None
        error = MusteredError(failure.description or failure.name, hint)
        error.code = failure.name.lower().replace(" ", "_")
        return _error(gate, error, failure.code or 500)

    @app.after_request
    def protect(response: Response) -> Response:
        for name, value in (_HEADERS | ({"Strict-Transport-Security": "max-age=31536000"} if is_tls else {})).items():
            response.headers.setdefault(name, value)
        return response

    return app


def _modules_of(package: ModuleType) -> list[ModuleType]:
    return [import_module(f"{package.__name__}.{found.name}") for found in iter_modules(package.__path__)]


def _with_query(**changes: object) -> str:
    """This page's address with some of its query changed. None drops a part."""
    kept = {name: value for name, value in request.args.items() if not name.startswith("n.")}
    return f"{request.script_root}{request.path}?{urlencode({k: v for k, v in (kept | changes).items() if v})}"


def _error(gate: Gate, error: MusteredError, status: int) -> Response:
    is_page = not request.path.startswith(("/api", "/hooks"))
    # For someone who is locked out, a command is the only way back in.
    if (is_page or "x-csrf-token" in request.headers) and status != 401:
        error.hint = without_commands(error.hint)
    if is_page:
        providers = signin.provider_names(gate) if status == 401 else []
        return make_response(render_template("error.html", error=error, status=status, providers=providers), status)
    return make_response(jsonify(error.to_json()), status, {"WWW-Authenticate": "Bearer"} if status == 401 else {})
