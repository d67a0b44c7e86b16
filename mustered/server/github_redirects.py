"""Where a browser leaves for GitHub, and where GitHub sends it back."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlencode

from flask import Blueprint, redirect, render_template, request
from flask.typing import ResponseReturnValue

from mustered.code.forges.github import handshakes
from mustered.code.forges.github.handshakes import Step
from mustered.server.access import Gate
from mustered.store.session import Session
from mustered.store.state.credentials import Kind


def blueprint(gate: Gate) -> Blueprint:
    routes = Blueprint("github", __name__, url_prefix="/github")

    @contextmanager
    def operator() -> Iterator[Session]:
        caller = gate.authenticate(Kind.BROWSER, gate.browser_secret(request.headers))
        with Session.open(gate.workspace, caller) as session:
            session.require_operator("connect GitHub")
            yield session

    @routes.get("/new")
    def leave() -> ResponseReturnValue:
        with operator() as session:
            form = handshakes.registration(session, request.args.get("state", ""))
        # GitHub takes a manifest only as a form, which no other page may post to another site.
        policy = f"default-src 'self'; base-uri 'none'; frame-ancestors 'none'; form-action 'self' {form.host.url}"
        headers = {"Content-Security-Policy": policy, "Referrer-Policy": "origin"}
        return render_template("github_app.html", form=form), headers

    @routes.get(f"/<any({', '.join(Step)}):step>")
    def come_back(step: str) -> ResponseReturnValue:
        state, code = request.args.get("state", ""), request.args.get("code", "")
        if not request.script_root and (other := re.match(r"([a-z0-9-]+)\.", state)):
            return redirect(f"/o/{other[1]}{request.path}?{urlencode(request.args)}", 303)
        with operator() as session:
            if step == Step.INSTALL:
                onward = handshakes.installed(session, state, request.args.get("installation_id", type=int))
            else:
                onward = (handshakes.created if step == Step.CREATE else handshakes.authorized)(session, state, code)
        return redirect(onward, 303)

    return routes
