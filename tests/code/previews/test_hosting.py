"""A preview's life, with a real server and a real sandbox."""

import os
import signal
from itertools import count
from types import SimpleNamespace

import pytest

from mustered.code.previews.obstacles import findings
from mustered.model.errors import Invalid, NotFound, Refused
from mustered.store.session import DAEMON, Session
from tests.support.browsers import signed_in_as
from tests.support.checks import hanging, sleepers
from tests.support.clone import eventually
from tests.support.hosted import Hosted
from tests.support.previews import FILES_COMMAND, Visitor, allow_previews, settled, started, with_a_pull
from tests.support.sandboxes import needs_bubblewrap
from tests.support.served import Served

pytestmark = needs_bubblewrap


def ended(ws, ref):
    return eventually(lambda: ws.do("get_preview", ref=ref)["cause"])


def checkouts(home):
    return list(home.glob(".local/state/mustered/*/clones/*-*"))


def test_previews_run_side_by_side_follow_commits_and_stop_by_themselves(project, hosted, home):
    ws, first, second, background = project.ws, with_a_pull(project, "One"), with_a_pull(project, "Two"), hanging()
    setup = "echo ' built' >> index.html"
    ws.cli("board", "repo", "WEB", "--setup", setup, "--preview", f"({background}) & {FILES_COMMAND}")
    url, ana = ws.cli("pr", "preview", first).stdout.strip(), signed_in_as(hosted, "ana")
    one, two = Visitor(hosted, url).enter(ana), Visitor(hosted, started(ws, second)["url"]).enter(ana)
    assert (one.http.get("/").text, two.http.get("/").text) == ("One built\n", "Two built\n")
    assert two.http.get("/", headers={"Cookie": one.cookie}).status_code == 401
    assert ws.do("start_preview", ref=first)["stage"] == "running"
    assert {line.split()[0] for line in ws.cli("pr", "preview").stdout.splitlines()} == {first, second}
    eventually(lambda: '"GET / HTTP/1.1" 200' in ws.cli("pr", "preview", first, "--log").stdout)

    # A new commit cuts nobody off, and whoever comes next is asked.
    project.push_by_hand(f"task/{first}", "index.html", "Newer"), ws.do("fetch_repository", board="WEB")
    assert (ws.do("get_preview", ref=first)["is_outdated"], one.http.get("/").text) == (True, "One built\n")
    assert "Start the newer commit" in ana.get(f"/previews/{one.name}", follow_redirects=True).text
    ws.do("set_limits", limits=["concurrent_previews=2"])
    assert (started(ws, first)["url"], one.enter(ana).http.get("/").text) == (url, "Newer built\n")

    ws.wait(minutes=20), one.http.get("/"), ws.wait(minutes=20)
    assert ended(ws, second) == "nobody used it for 30 minutes"
    assert one.http.get("/").status_code == 200
    ws.do("set_limits", limits=["concurrent_previews=1"])
    with pytest.raises(Refused, match="only 1 preview may run at a time"):
        ws.do("start_preview", ref=second)

    ws.do("close_pull_request", ref=first)
    eventually(lambda: one.http.get("/").status_code == 404)
    eventually(lambda: not (sleepers(background) or checkouts(home)))
    with pytest.raises(NotFound):
        ws.do("get_preview", ref=first)


def test_a_preview_that_does_not_come_up_says_why(project, hosted, monkeypatch):
    ws, ref = project.ws, with_a_pull(project)
    ws.do("add_provider", name="llm", kind="openai", key=(key := "sk-0123456789abcdefghijkl"))
    for setup, command, cause, log in [
        ("echo No such package; false", "true", "the set-up failed", "No such package"),
        ("", f"echo {key[:9]}''{key[9:]}; exit 3", "the app ended before it listened on a port", "status 3"),
        ("", "echo Forked", "its command ended, though it has to keep running in the foreground", ""),
    ]:
        allow_previews(ws, command, setup=setup)
        said = ws.cli("pr", "preview", ref, code=1).stderr
        assert (cause in said, log in said, key in said) == (True, True, False), said

    allow_previews(ws, waiting := hanging())
    ws.do("start_preview", ref=ref)
    eventually(lambda: ws.do("get_preview", ref=ref)["log"] == "Waiting" and sleepers(waiting))
    ws.cli("pr", "preview", ref, "--stop")
    assert settled(ws, ref)["cause"] == "ana stopped it"
    eventually(lambda: not sleepers(waiting))

    project.push_by_hand(f"task/{ref}", "index.html", "Just pushed")
    assert ws.do("start_preview", ref=ref)["commit"] == project.tip(f"task/{ref}")
    allow_previews(ws, "true")
    assert ended(ws, ref) == "the board's commands were changed"

    hours = count(10**12, 3600)
    monkeypatch.setattr("mustered.code.previews.apps.time", SimpleNamespace(monotonic=lambda: next(hours)))
    allow_previews(ws, waiting), ws.do("start_preview", ref=ref)
    assert ended(ws, ref) == "the app did not listen on $PORT (4871) within 30 minutes"
    eventually(lambda: not sleepers(waiting))


def test_an_app_may_choose_its_port_and_know_its_address_but_not_run_for_ever(project, hosted, monkeypatch):
    monkeypatch.setattr("mustered.code.previews.apps._PORT_PATIENCE_SECONDS", 0)
    ws, ref = project.ws, with_a_pull(project)
    ws.do("set_sandbox", network=True)  # Its way out listens in there too.
    allow_previews(ws, "echo $PREVIEW_URL > index.html; python3 -S -m http.server 5173")
    visitor = Visitor(hosted, started(ws, ref)["url"]).enter(signed_in_as(hosted, "ana"))
    assert visitor.http.get("/").text == f"{visitor.url}\n"
    ws.do("set_limits", limits=["preview_idle_minutes=1000"]), ws.wait(hours=8)
    assert ended(ws, ref) == "it ran for 8 hours"


def test_it_says_what_is_missing(project):
    ws, ref = project.ws, with_a_pull(project)

    def refusal():
        return ws.cli("pr", "preview", ref, code=1).stderr

    assert "mustered board repo WEB --preview CMD" in refusal()
    with pytest.raises(Invalid, match="more than one line"):
        allow_previews(ws, "make\nmake serve")
    allow_previews(ws, unsandboxed=True)
    assert "mustered serve" in refusal()
    with Hosted(ws):
        ws.do("set_sandbox", engine="off")
        assert "a preview runs only in a sandbox" in refusal()
    with Hosted(ws, public_url="https://board.example.com") as server:
        assert "mustered serve --preview-domain DOMAIN" in refusal()
        with Session.open(ws.workspace, DAEMON) as session:
            assert [(each.level, "--preview-domain" in each.fix) for each in findings(session)] == [("fault", True)]
        assert "--preview-domain" in server.http("ana").get("/api/repositories").json()["items"][0]["preview_fix"]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_preview_ends_with_its_server(project, home, how):
    ws, ref, background = project.ws, with_a_pull(project), hanging()
    allow_previews(ws, f"({background}) & {FILES_COMMAND}")
    with Served(ws) as server:
        started(ws, ref), eventually(lambda: sleepers(background))
        os.kill(server.process.pid, how), server.process.wait(60)
    eventually(lambda: not (sleepers(background) or checkouts(home)))
    assert ended(ws, ref) == "the server stopped"
