"""The stand-in on a loopback port: its API, git over HTTP, and the pages that a browser is sent to."""

import hashlib
import json
import os
import re
import secrets
import subprocess
import threading
import time
import traceback
from contextlib import contextmanager
from email.parser import BytesHeaderParser
from functools import cache
from unittest import mock
from urllib.parse import urlencode

import jwt
from cryptography.hazmat.primitives import serialization
from werkzeug import Request, Response
from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.utils import redirect

from tests.support.github import description, issues, merge_queues, reviews
from tests.support.github.routes import ROUTES, Call, found
from tests.support.github.world import APP_ID, Hub, Refusal, Token, app_key

_PATTERNS = {
    name: re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", name).replace("<branch>[^/]+", "<branch>.+?"))
    for name in sorted(ROUTES, key=lambda name: (name.endswith("/issues/comments"), len(name)), reverse=True)
}
_load_key = cache(serialization.load_pem_private_key)
"""It tests the key's primes, which takes longer than a call to the API."""


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


@contextmanager
def github_service(folder):
    """Yields a Hub. A request or a reply that does not fit GitHub's description fails the test."""
    description.document()
    hub = Hub(folder / "github")
    hub.folder.mkdir()

    @Request.application
    def answer(request):
        try:
            if served := re.fullmatch(r"/([^/]+/[^/]+)\.git(/.*)", request.path):
                return _git(hub, request, found(hub.repositories.get(served[1].lower())), served[2])
            with hub.lock:
                if (request.method, request.path) == ("POST", "/api/graphql"):
                    return _graphql(hub, request)
                return _api(hub, request) if request.path.startswith("/api/v3/") else _page(hub, request)
        except Refusal as refusal:
            return _json(refusal.body, refusal.status, refusal.headers)
        except Exception:
            hub.faults.append(f"{request.method} {request.url}\n{traceback.format_exc()[-3000:]}")
            return Response(status=500)

    server = make_server("127.0.0.1", 0, answer, threaded=True, request_handler=_Quiet)
    hub.url = f"http://127.0.0.1:{server.port}"
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        with (
            mock.patch("mustered.code.forges.github.rate_limits.SECONDS_BETWEEN_WRITES", 0),
            mock.patch.object(serialization, "load_pem_private_key", _load_key),
            mock.patch.object(jwt.algorithms, "load_pem_private_key", _load_key),
        ):
            yield hub
    finally:
        server.shutdown()
        assert not hub.faults, hub.faults[0]


def _json(body, status=200, headers=None):
    return Response(json.dumps(body), status, headers, content_type="application/json")


def _api(hub, request):
    asked = f"{request.method} {request.path.removeprefix('/api/v3')}"
    name, parts = next((name, m.groupdict()) for name, pattern in _PATTERNS.items() if (m := pattern.fullmatch(asked)))
    function, needs, status, paged = ROUTES[name]
    query, body = request.args.to_dict(), request.json if request.data else None
    # The description leaves out the cursor that the links of the list of issues carry.
    cursor = query.pop("after", None) if name == issues.LIST else None
    description.check_request(name, query, body)
    if request.method != "GET" and "repo" in parts:
        hub.writes.append(time.monotonic())
    try:
        _begin(hub, name)
        if name == issues.LIST and int(query.get("page", 1)) > 1 and not cursor:
            raise Refusal(422, "Pagination with the page parameter is not supported for large datasets")
        given = function(Call(hub, *_admit(hub, request, needs, parts), parts, query, body))
        hub.after_once.pop(name, bool)()
    except Refusal as refusal:
        hub.calls.append((name, refusal.status))
        raise
    if status == 204:
        hub.calls.append((name, status))
        return Response(status=status)
    headers = {}
    if paged is not None:
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        if len(given) > page * size:
            following = query | {"page": page + 1} | ({"after": f"page{page}"} if name == issues.LIST else {})
            headers["Link"] = f'<{request.base_url}?{urlencode(following)}>; rel="next"'
        shown = given[(page - 1) * size : page * size]
        given = {paged: shown, "total_count": len(given)} if paged else shown
    headers["ETag"] = f'W/"{hashlib.sha256(json.dumps(given).encode()).hexdigest()}"'
    status = 304 if request.headers.get("If-None-Match") == headers["ETag"] else status
    hub.calls.append((name, status))
    return _json(None if status == 304 else description.reply(name, status, given), status, headers)


def _graphql(hub, request):
    """Here a route's name is that of the operation."""
    document, token = request.json["query"], hub.tokens.get(request.authorization and request.authorization.token)
    of_threads = next((name for name in reviews.OPERATIONS if f"{name}(" in document), None)
    hub.calls.append((name := of_threads or merge_queues.operation_in(document), 200))
    variables = request.json["variables"]
    assert set(re.findall(r"\$(\w+):", document)) == set(variables)
    if token is None:
        raise Refusal(401, "Bad credentials")
    try:
        _begin(hub, name)
        given = (reviews if of_threads else merge_queues).answer(hub, token, name, variables)
    except merge_queues.Failure as failure:
        return _json(failure.body)
    hub.after_once.pop(name, bool)()
    return _json(given)


def _begin(hub, name):
    hub.before_once.pop(name, bool)()
    if refusal := hub.refusing or hub.refusing_once.pop(name, None):
        raise refusal


def _admit(hub, request, needs, parts):
    bearer, token, repository = request.authorization and request.authorization.token, None, None
    if needs == "app":
        try:
            jwt.decode(bearer, app_key().public_key(), ["RS256"], issuer=[str(APP_ID), hub.client_id])
        except jwt.InvalidTokenError:
            raise Refusal(401, "A JSON web token could not be decoded") from None
    elif needs != "nothing" and (bearer or "repo" not in parts) and (token := hub.tokens.get(bearer)) is None:
        raise Refusal(401, "Bad credentials")
    if "repo" in parts:
        repository = found(hub.repositories.get(f"{parts['owner']}/{parts['repo']}".lower()))
        is_seen = token.sees(repository) if token else needs == "app" or repository.is_public
        found(repository if is_seen else None)
        if token and not token.may(repository, *needs.split()):
            raise Refusal(403, f"Resource not accessible by {'integration' if token.installation else 'this token'}")
        repository.follow_branches()
    return token, repository


def _git(hub, request, repository, rest):
    token = hub.tokens.get(request.authorization and request.authorization.password)
    if token is None:
        raise Refusal(401, "Invalid username or token", {"WWW-Authenticate": 'Basic realm="GitHub"'})
    found(repository if token.sees(repository) else None)
    if not token.may(repository, "contents", "write" if "git-receive-pack" in request.url else "read"):
        return Response("Write access to repository not granted.", 403)
    variables = {
        "PATH": os.environ["PATH"],
        "GIT_PROJECT_ROOT": str(repository.path),
        "GIT_HTTP_EXPORT_ALL": "1",
        "PATH_INFO": rest,
        "REMOTE_USER": token.login,
        **{name: request.environ.get(name, "") for name in ("REQUEST_METHOD", "QUERY_STRING", "CONTENT_TYPE")},
        **{name: value for name, value in request.environ.items() if name.startswith("HTTP_")},
    }
    served = subprocess.run(["git", "http-backend"], input=request.get_data(), env=variables, capture_output=True)
    head, _, body = served.stdout.partition(b"\r\n\r\n")
    headers = BytesHeaderParser().parsebytes(head)
    return Response(body, headers["Status"] or 200, content_type=headers["Content-Type"])


def _page(hub, request):
    """The person agrees to everything at once. These are not part of the API, so they follow GitHub's guides."""

    def back(address, **query):
        return redirect(f"{address}?{urlencode(query | {'state': request.args['state']})}")

    def code():
        hub.codes[made := secrets.token_hex(10)] = hub.browsing_as
        return made

    if request.method == "POST" and request.path.endswith("/settings/apps/new"):
        hub.manifest = json.loads(request.form["manifest"])
        return back(hub.manifest["redirect_url"], code=code())
    if request.path == "/github-apps/mustered-test/installations/new":
        return back(hub.manifest["setup_url"], installation_id=hub.installations[-1].id, setup_action="install")
    if request.path == "/login/oauth/authorize" and request.args["client_id"] == hub.client_id:
        return back(hub.manifest["callback_urls"][0], code=code())
    found(request if request.path == "/login/oauth/access_token" else None)
    assert request.headers["Accept"] == "application/json"
    if (request.json["client_id"], request.json["client_secret"]) != (hub.client_id, hub.client_secret):
        return _json({"error": "incorrect_client_credentials"})
    login = hub.codes.pop(request.json["code"], None)
    return _json({"access_token": hub.issue("ghu", Token(login))} if login else {"error": "bad_verification_code"})
