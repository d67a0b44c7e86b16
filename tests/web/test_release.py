"""A small web app goes from an issue to production. Only the models are scripted."""

import json
import threading
from contextlib import contextmanager
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

from playwright.sync_api import expect

from tests.support.clone import eventually
from tests.support.github import github_service
from tests.support.project import Project, code_repository
from tests.support.sandboxes import needs_bubblewrap
from tests.support.services import call, model_service

APP = """from urllib.parse import parse_qs


def page(name):
    return "<h1>Welcome</h1>"


def app(environ, start_response):
    start_response("200 OK", [("content-type", "text/html")])
    return [page(parse_qs(environ["QUERY_STRING"]).get("name", [""])[0]).encode()]
"""
FORM = """f'<h1>Hello {name}</h1><form><label>Name <input name="name"></label><button>Greet</button></form>'"""
TESTS = """import unittest
from app import page


class Page(unittest.TestCase):
    def test_greeting(self):
        self.assertIn("Hello Ana", page("Ana"))
"""
ESCAPING = """
    def test_escaping(self):
        self.assertNotIn("<b>", page("<b>"))
"""


@contextmanager
def deployed(project, branch):
    """Runs whatever the branch holds at each request."""

    def current(environ, start_response):
        module = {}
        exec(project.text(branch, "app.py"), module)
        return module["app"](environ, start_response)

    quiet = type("Quiet", (WSGIRequestHandler,), {"log_message": lambda *_: None})
    threaded = type("Threaded", (ThreadingMixIn, WSGIServer), {"daemon_threads": True})
    with make_server("127.0.0.1", 0, current, threaded, quiet) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def team(staging, production):
    """Each generator is one agent's whole career. A yield is a tool call, and gives its result."""

    def pm():
        yield call("update_item", ref="WEB-1", status="in-progress")
        yield call("create_task", parent="WEB-1", title="Greet by name", skill="backend")
        yield call("create_task", parent="WEB-1", title="Try it on staging", skill="qa", blocked_by=["WEB-2"])
        yield call("end_run")
        assert '"approver":"ana"' in (yield call("open_release", notes="QA greeted Ana on staging."))
        yield call("end_run")
        assert "Greet" in (yield call("browser_open", url=production))
        yield call("update_item", ref="WEB-1", status="done")

    def dev():
        test = call("run_command", command="python3 -B -m unittest")
        yield call("write_file", path="test_app.py", text=TESTS)
        assert "FAILED" in (yield test)
        yield call("edit_file", path="app.py", old='"<h1>Welcome</h1>"', new=FORM)
        assert "OK" in (yield test)
        yield call("finish_task", summary="The tests pass.", message="Greet by name")

        yield call("write_file", path="test_app.py", text=TESTS + ESCAPING)
        yield call("edit_file", path="app.py", old="{name}", new="{escape(name)}")
        yield call("edit_file", path="app.py", old="from urllib", new="from html import escape\nfrom urllib")
        output = yield test
        assert "Ran 2 tests" in output and "OK" in output
        yield call("finish_task", summary="The name is escaped.", message="Escape the name")

    def lead():
        assert "escape" not in (yield call("get_pull_request"))
        yield call("finish_review", summary="The name is not escaped.", approve=False)
        pull = yield call("get_pull_request")
        assert "escape(name)" in pull
        commit = json.loads(pull.partition("\n")[0])["commit"]
        yield call("finish_review", summary="It is safe now.", approve=True, commit=commit)

    def qa():
        yield call("browser_open", url=staging)
        yield call("browser_type", target="Name", text="Ana")
        assert "Hello Ana" in (yield call("browser_click", target="Greet"))
        yield call("browser_screenshot", comment="It greets Ana.")
        yield call("update_item", ref="WEB-3", status="done")

    careers, faults = {agent.__name__: agent() for agent in (pm, dev, lead, qa)}, []

    def script(turn):
        results = [m["content"] for m in turn.request.json["messages"] if m["role"] == "tool"]
        result = results[-1] if results else None
        try:
            assert not (result or "").startswith('{"error"')
            return [careers[turn.agent].send(result)]
        except Exception as error:
            faults.append((turn.agent, repr(error), result))
            return "I am lost."

    return script, faults


@needs_bubblewrap
def test_a_feature_goes_from_an_issue_to_production(ws, page, go, stack, tmp_path):
    project = Project(ws, *code_repository(tmp_path, **{"app.py": APP}))
    go("/settings/repositories")
    page.get_by_label("Repository", exact=True).fill(str(project.origin.path))
    page.get_by_role("button", name="Attach").click()
    expect(page.locator("#repository-WEB")).to_contain_text("develop, released to main")
    page.get_by_role("button", name="Keep them offline").click()
    expect(page.locator("#ask-about-network")).to_have_count(0)

    sites = [stack.enter_context(deployed(project, branch)) for branch in ("develop", "main")]
    script, faults = team(*sites)
    model = stack.enter_context(model_service(script))
    ws.do("add_provider", name="llm", kind="openai", url=f"{model.url}/v1")
    for site in sites:
        ws.do("allow_address", address=site)
    for agent in ("pm", "dev", "lead", "qa"):
        ws.do("connect_agent", handle=agent, runtime="builtin", provider="llm", model="gpt-4o")

    issue = ws.new("Greet visitors by name")
    eventually(lambda: faults or len(ws.runs("completed")) == 7, 200)
    assert (faults, "Hello" in project.text("main", "app.py"), ws.refs(assignee="ana")) == ([], False, ["WEB-4"])

    go("/items/WEB-4")
    page.get_by_role("link", name="Review and release").click()
    expect(page.locator("#pull")).to_contain_text("from html import escape")
    page.get_by_role("button", name="Release to main").click()
    page.locator("dialog[open] button.primary").click()
    eventually(lambda: faults or ws.get(issue)["state"] == "done", 100)

    assert (faults, "escape(name)" in project.text("main", "app.py"), ws.refs()) == ([], True, [])
    assert [run["agent"] for run in ws.runs() if run["started"]] == [
        "pm",
        "dev",
        "lead",
        "dev",
        "lead",
        "qa",
        "pm",
        "pm",
    ]
    assert any("data:image/png" in request.body.decode() for request in model.requests)
    go("/items/WEB-3")
    expect(page.locator(".comment img")).to_have_js_property("naturalWidth", 1280)
    go(f"/items/{issue}")
    expect(page.locator("#code .chip.busy")).to_have_text(["merged", "merged"])
    expect(page.locator("#code")).to_contain_text("task/WEB-2")
    expect(page.locator("#commits")).to_contain_text("Escape the name")


def test_a_repository_is_picked_from_github_and_the_board_is_given_a_remote(ws, page, go, stack, tmp_path):
    hub = stack.enter_context(github_service(tmp_path))
    hub.repository("acme/shop"), hub.repository("acme/blog"), hub.connect(ws)
    go("/settings/repositories")
    page.get_by_label("Repository", exact=True).fill("sho")
    expect(page.locator("#forge-repositories option")).to_have_attribute("value", "acme/shop")
    page.get_by_label("Repository", exact=True).fill("acme/shop")
    page.get_by_role("button", name="Attach").click()
    expect(page.locator("#repository-WEB")).to_contain_text("acme/shop · develop, released to main")

    ws.git("init", "-q", "--bare", str(tmp_path / "board.git"))
    go("/settings")
    page.get_by_label("Address of the remote").fill(str(tmp_path / "board.git"))
    page.get_by_role("button", name="Set remote").click()
    page.get_by_role("button", name="Sync now").click()
    page.locator("dialog[open] button.primary").click()
    eventually(lambda: "refs/heads/main" in ws.git("ls-remote", "origin"))
