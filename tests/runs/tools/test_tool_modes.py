"""Whether a connector's tool is on, off or asks first: for every agent, and for one."""

import json

import pytest

from mustered.runs.tools import toolbox
from mustered.store.session import Caller, Session
from mustered.store.state import state
from tests.support.connector import SECRET, hosting_service


@pytest.fixture
def hosting(ws, stack):
    url = stack.enter_context(hosting_service([])) + "/mcp"
    ws.do("add_connector", name="hosting", url=url, header="Authorization", secret=SECRET)
    ws.do("update_connector", name="hosting", enable=["dev", "qa"], ask=["deploy"])


def modes(ws):
    """Of deploy, as the toolboxes of dev and qa have it."""
    found = (
        Session.run(ws.workspace, Caller(agent), toolbox._offered).get("hosting__deploy") for agent in ("dev", "qa")
    )
    return [offer[1].mode if offer else "off" for offer in found]


def test_a_choice_for_one_agent_changes_no_other_and_outlasts_a_refresh(ws, hosting):
    shown = ws.cli("connector", "edit", "hosting", "--agent", "dev", "--on", "deploy").stdout
    ws.do("refresh_connector", name="hosting")
    assert (modes(ws), "ask (dev: on)" in shown) == (["on", "ask"], True)


def test_a_choice_for_every_agent_leaves_only_stricter_exceptions(ws, hosting):
    ws.do("update_connector", name="hosting", agent="dev", on=["deploy"])
    ws.do("update_connector", name="hosting", off=["deploy"])
    assert modes(ws) == ["off", "off"]
    ws.do("update_connector", name="hosting", agent="qa", ask=["deploy"])
    ws.do("update_connector", name="hosting", on=["deploy"])
    assert modes(ws) == ["on", "ask"]


def rewrite_tools(ws, change):
    with state.opened(ws.workspace) as db:
        data = json.loads(db.execute("SELECT data FROM records WHERE kind = 'connector'").fetchone()[0])
        data["tools"] = [change(tool) for tool in data["tools"]]
        db.execute("UPDATE records SET data = ? WHERE kind = 'connector'", (json.dumps(data),))


def test_a_connector_as_the_first_release_stored_it_has_its_modes_for_every_agent(ws, hosting):
    rewrite_tools(ws, lambda tool: {k: tool[k] for k in ("name", "description", "schema", "mode", "declared_safe")})
    assert modes(ws) == ["ask", "ask"]


def test_a_tool_that_starts_to_call_itself_safe_is_not_switched_on_by_that(ws, hosting):
    rewrite_tools(ws, lambda tool: tool | {"mode": "ask", "declared_safe": not tool["declared_safe"]})
    found = {tool["name"]: tool["mode"] for tool in ws.do("refresh_connector", name="hosting")["tools"]}
    assert (found["status"], found["deploy"]) == ("ask", "off")
