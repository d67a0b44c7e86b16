import html
import re

import pytest

from mustered.cli import output
from mustered.model.errors import Refused
from tests.support import routines
from tests.support.browsers import signed_in_as
from tests.support.connector import SECRET, hosting_service


@pytest.fixture
def used(ws):
    routines.add(ws, skill="review")
    ws.do("create_milestone", title="Beta"), ws.new(milestone="beta"), ws.do("update_settings", chat_agent="dev")
    fields = {"assignee": "dev", "status": "backlog", "milestone": "beta"}
    ws.do("create_recurring", title="Tidy", schedule="daily at 9am", **fields)
    return ws


def uses(ws, kind, name):
    return " ".join(ws.do("get_uses", kind=kind, name=name)["uses"])


def test_each_kind_names_what_relies_on_it(used):
    used.do("add_provider", name="llm", kind="openai", url="http://127.0.0.1:9/v1")
    used.do("connect_agent", handle="qa", runtime="builtin", provider="llm", model="gpt-4o")
    assert uses(used, "member", "dev") == (
        "1 routine (digest) would stop running. 1 recurring task (WEB/tidy) would stop filing. "
        "Chat and scheduled skills would stop, since the settings name dev for them."
    )
    assert uses(used, "skill", "review").startswith("1 routine (digest) would stop running. 1 column (WEB/Review)")
    assert uses(used, "provider", "llm").startswith("1 agent (qa) must first")
    assert uses(used, "column", "backlog").startswith("1 recurring task (WEB/tidy)")
    assert re.match(r"1 item would leave it.* 1 recurring task \(WEB/tidy\)", uses(used, "milestone", "beta"))
    assert uses(used, "member", "lead") == ""


def test_a_script_is_told_and_goes_on(used):
    for command in (("member", "remove", "dev"), ("skill", "remove", "review")):
        assert "Careful: 1 routine (digest) would stop running." in used.cli(*command).stderr
    assert "dev" not in [member["handle"] for member in used.do("list_members")["items"]]
    for action, name in (("run_routine", "digest"), ("run_recurring", "tidy")):  # As it was said.
        with pytest.raises(Refused, match="dev"):
            used.do(action, name=name)


def test_a_terminal_is_asked_first_and_only_where_something_relies_on_it(used, monkeypatch):
    monkeypatch.setattr(output, "has_terminal", lambda: True)
    head = used.head
    for command in (("member", "remove", "dev"), ("milestone", "remove", "beta"), ("column", "remove", "backlog")):
        assert f"Remove {command[2]}?" in used.cli(*command, input="n\n", code=1).stderr
    assert used.head == head
    assert "?" not in used.cli("member", "remove", "lead").stderr + used.cli("member", "remove", "dev", "--yes").stderr


def test_a_pages_question_says_it(used, served):
    ana = signed_in_as(served, "ana")
    with hosting_service([]) as url:
        connector = {"name": "hosting", "url": f"{url}/mcp", "header": "Authorization", "secret": SECRET}
        ana.post("/api/connectors", json=connector).raise_for_status()
    used.do("update_connector", name="hosting", enable=["dev"])
    for path, user in {
        "/agents/dev/profile": "1 routine (digest)",
        "/settings/connectors": "1 agent (dev) would lose its tools. 1 routine (digest)",
        "/skills/review": "1 routine (digest)",
        "/boards/WEB/milestones": "1 recurring task (WEB/tidy)",
        "/settings/boards": "1 recurring task (WEB/tidy)",
    }.items():
        assert user in html.unescape(" ".join(re.findall(r'data-confirm="([^"]*)"', ana.get(path).text))), path
