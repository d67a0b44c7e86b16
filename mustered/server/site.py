"""The Flask application: what pages and REST share."""

from flask import Flask, Response, jsonify, make_response, render_template, request
from werkzeug.exceptions import HTTPException

from mustered.bundled import DATA
from mustered.daemon.watcher import Watcher
from mustered.model.errors import MusteredError
from mustered.server import markup, pages, rest
from mustered.server.access import MAX_BODY_BYTES, Gate, status_of

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def flask_app(gate: Gate, watcher: Watcher) -> Flask:
    app = Flask("mustered", template_folder=DATA / "web/templates", static_folder=DATA / "web/static")
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES
    app.json.sort_keys = app.json.ensure_ascii = False  # type: ignore[attr-defined]
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.add_template_filter(markup.markdown)
    app.register_blueprint(rest.blueprint(gate))
    app.register_blueprint(pages.blueprint(gate, watcher))

    @app.errorhandler(MusteredError)
    def refused(error: MusteredError) -> Response:
        return _error(error, status_of(error))

    @app.errorhandler(HTTPException)
    def not_served(failure: HTTPException) -> Response:
        hint = "/api/help lists the routes" if request.path.startswith("/api") and failure.code != 413 else None
        error = MusteredError(failure.description or failure.name, hint)
        error.code = failure.name.lower().replace(" ", "_")
        return _error(error, failure.code or 500)

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return app


def _error(error: MusteredError, status: int) -> Response:
    if not request.path.startswith("/api"):
        return make_response(render_template("error.html", error=error, status=status), status)
    return make_response(jsonify(error.to_json()), status, {"WWW-Authenticate": "Bearer"} if status == 401 else {})
