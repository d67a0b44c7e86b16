"""The Flask application of one organization: its pages, sign-in, webhooks and files."""

import asyncio
import hashlib
import secrets
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType

from flask import Flask, Response, make_response, redirect, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from mustered.bundled import DATA
from mustered.daemon.watcher import Watcher
from mustered.model import ranges
from mustered.model.errors import MusteredError
from mustered.model.hints import without_commands
from mustered.model.url_segments import segment
from mustered.model.words import counted, sentence, some_of, tokens_used
from mustered.runs.tools import connector_client, connectors
from mustered.server import (
    error_replies,
    extra_routes,
    fragment_cache,
    github_redirects,
    local_times,
    markup,
    pages,
    signin,
    signin_options,
    webhooks,
)
from mustered.server.access import Gate
from mustered.server.bodies import MAX_BODY_BYTES
from mustered.server.error_replies import Unserved, status_of
from mustered.server.organizations import Organizations
from mustered.server.pages import diff, run
from mustered.server.pages.layout import Layout, Page
from mustered.store.session import Session
from mustered.store.state.credentials import Kind


def _static_path(folder: Path) -> str:
    """It changes whenever a file does, so a browser need not ask for some thirty modules again on each page."""
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(folder.glob("*.*"))))
    return f"/static/{digest.hexdigest()[:12]}"


def _keep_static(response: Response) -> Response:
    if request.endpoint == "static" and response.status_code in (200, 304):
        response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
    return response


def flask_app(gate: Gate, watcher: Watcher, organizations: Organizations) -> Flask:
    static = DATA / "web/static"
    app = Flask("mustered", _static_path(static), static, template_folder=DATA / "web/templates")
    app.config.update(
        MAX_CONTENT_LENGTH=MAX_BODY_BYTES,
        # Flask's session holds only a single sign-on in progress.
        SECRET_KEY=secrets.token_bytes(32),
        SESSION_COOKIE_NAME=f"{gate.cookie}.sso",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=gate.url.startswith("https:"),
    )
    app.json.sort_keys = app.json.ensure_ascii = False  # type: ignore[attr-defined]
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.add_template_filter(markup.markdown)
    app.add_template_filter(without_commands)
    app.add_template_filter(counted)
    app.add_template_filter(tokens_used)
    app.add_template_filter(some_of)
    app.add_template_filter(sentence)
    app.add_template_filter(segment)
    app.add_template_filter(local_times.in_zone)
    app.jinja_env.globals |= {"ranges": ranges, "static": app.static_url_path}
    app.after_request(_keep_static)
    app.add_template_global(fragment_cache.kept)
    app.context_processor(lambda: {"base": request.script_root})
    layout = Layout(gate, watcher, organizations)
    for routes in (
        extra_routes.blueprint(gate, organizations),
        signin.blueprint(gate),
        github_redirects.blueprint(gate),
        diff.blueprint(gate),
        run.blueprint(gate),
        layout.blueprint(every_page()),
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
        return _error(gate, error)

    @app.errorhandler(HTTPException)
    def not_served(failure: HTTPException) -> Response:
        return _error(gate, Unserved(failure, request.path))

    return app


def every_page() -> list[Page]:
    return [each for module in _modules_of(pages) for each in vars(module).values() if isinstance(each, Page)]


def _modules_of(package: ModuleType) -> list[ModuleType]:
    return [import_module(f"{package.__name__}.{found.name}") for found in iter_modules(package.__path__)]


def _error(gate: Gate, error: MusteredError) -> Response:
    if request.path.startswith(("/api", "/hooks")):
        reply = error_replies.response(error, request.headers)
        return Response(bytes(reply.body), reply.status_code, reply.headers.items())
    status = status_of(error)
    shown = {"error": error_replies.for_a_page(error), "status": status}
    if status == 401:
        return make_response(
            render_template("signin.html", me=signin.signed_in(gate), **shown, **signin_options.ways_in(gate)), status
        )
    return make_response(render_template("error.html", **shown), status)
