"""Which run a call belongs to. An agent with one slot has two runs here, as after its number was lowered."""

import pytest

from mustered.model.errors import Refused
from mustered.model.runs import RunStatus
from mustered.model.runtimes import Runtime
from mustered.runs import start
from mustered.store import authentication
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON, Session
from mustered.store.state import credentials, runs
from tests.support.clone import eventually
from tests.support.features import ACTIONS
from tests.support.sandboxes import needs_bubblewrap, send


class Token:
    def __init__(self, ws, run, caller):
        self.ws, self.run, self.caller = ws, run, caller

    def do(self, action, **arguments):
        return ACTIONS[action].perform(self.ws.workspace, self.caller, arguments)

    def outcome(self):
        run = self.ws.do("get_run", id=self.run.id)
        return run["status"], run["reply"]


def start_all(ws):
    """Starts each waiting run, and returns what its token can do."""
    ws.do("connect_agent", handle="dev", runtime="mcp"), ws.tick()
    with Session.open(ws.workspace, DAEMON) as session, atomic(db := session.state):
        started = [start.begin(session, run, Runtime.MCP, run.id) for run in runs.find(db, RunStatus.QUEUED)]
        secrets = [credentials.issue_for_run(db, session.view.agent("dev"), run, session.now) for run in started]
    callers = [authentication.authenticate(ws.workspace, credentials.Kind.KEY, secret) for secret in secrets]
    return [Token(ws, run, caller) for run, caller in zip(started, callers, strict=True)]


@pytest.fixture
def tokens(led):
    led.new(assignee="dev"), led.new(assignee="dev")
    return start_all(led)


@pytest.mark.parametrize("first", [0, 1])
def test_each_token_commits_in_its_own_run_and_ends_no_other(led, tokens, first):
    own, other = tokens[first], tokens[1 - first]
    for token in tokens:
        token.do("comment", ref=token.run.ref, body="Working")
        assert led.git("log", "-1", "--format=%(trailers:key=Run,valueonly)") == token.run.id
        assert token.run.id in led.do("why", ref=token.run.ref)["reasons"][-1]["fix"]
    own.do("end_run", reply="Mine")
    own.do("end_run", reply="Mine, again")
    assert (own.outcome(), other.outcome()) == (("completed", "Mine, again"), ("running", None))
    other.do("move_item", ref=other.run.ref, status="review"), led.tick()
    assert other.outcome() == ("completed", None)


def test_a_key_acts_in_a_run_only_where_that_is_the_agents_only_one(led, tokens):
    with pytest.raises(Refused, match="no run under way"):
        led.do("end_run", by="dev")
    assert [led.work("dev", session=token.run.id)["run"]["id"] for token in tokens] == [t.run.id for t in tokens]
    tokens[1].do("end_run")
    assert led.do("end_run", by="dev")["id"] == tokens[0].run.id


def test_an_agent_shows_all_of_its_runs_and_disconnecting_it_stops_them(led, tokens):
    dev = next(agent for agent in led.do("list_agents")["items"] if agent["handle"] == "dev")
    assert dev["working_on"] == "WEB-1, WEB-2"
    led.do("disconnect_agent", handle="dev")
    assert [token.outcome()[0] for token in tokens] == ["interrupted"] * 2


@needs_bubblewrap
def test_a_command_of_one_run_does_not_stop_that_of_the_other(led, monkeypatch):
    monkeypatch.setattr("mustered.code.tools.shell_tools.PATIENCE_SECONDS", 0)
    send(led, errand="chat a"), send(led, errand="chat b")
    one, two = start_all(led)
    command = "echo started >> starts; cat starts; sleep 60"
    eventually(lambda: one.do("run_command", command=command)["output"])
    eventually(lambda: two.do("run_command", command="true")["status"] == 0)
    assert one.do("run_command", command=command)["output"] == "started\n"
    led.drain()
