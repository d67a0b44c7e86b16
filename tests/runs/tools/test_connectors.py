import asyncio
import base64

import pytest

from mustered import features
from mustered.model.errors import Unreachable
from mustered.runs import wait_time
from mustered.runs.tools.toolbox import Toolbox
from mustered.store.session import DAEMON, Caller, Session
from tests.support.clone import eventually
from tests.support.connector import SECRET, Issuer, hosting_service
from tests.support.coroutines import run
from tests.support.services import call


@pytest.fixture
def deployed():
    return []


@pytest.fixture
def hosting(led, stack, deployed):
    url = stack.enter_context(hosting_service(deployed)) + "/mcp"
    return lambda name="hosting", **options: led.do(
        "add_connector", **{"name": name, "url": url, "header": "Authorization", "secret": SECRET, **options}
    )


def offered(request):
    return sorted(tool["function"]["name"] for tool in request.json["tools"] if "__" in tool["function"]["name"])


def test_a_tool_starts_off_unless_it_declares_itself_safe_and_adding_says_so(led, hosting):
    url = hosting("first")["url"]
    result = led.cli("connector", "add", "second", url, "--header", "Authorization", input=SECRET)
    assert [line.split("\t")[:2] for line in result.stdout.splitlines()] == [
        ["status", "on"],
        ["page.screenshot", "on"],
        ["deploy", "off"],
    ]
    assert "These are off: deploy" in result.stderr
    with pytest.raises(Unreachable, match="HTTP 401"):
        hosting("third", secret="Bearer wrong")
    assert SECRET not in led.cli("connector", "list", "--json").stdout


def test_an_agent_sees_its_own_the_organizations_and_its_boards_where_switched_on(led, hosting, model):
    led.do("create_board", key="OPS")
    for name, level in {"org": {}, "idle": {}, "web": {"board": "WEB"}, "ops": {"board": "OPS"}}.items():
        hosting(name, **level)
        led.do("update_connector", name=name, enable=[] if name == "idle" else ["dev"], off=["page.screenshot"])
    hosting("own", agent="dev"), hosting("qas", agent="qa")
    led.do("update_connector", name="own", off=["status", "page.screenshot"], on=["deploy"])
    service = model(lambda turn: "Done" if turn.number else [call("ops__status"), call("org__deploy", version="1")])
    led.new(board="WEB", skill="db")
    assert led.transcript(led.ended()[0]).count("there is no tool") == 2
    assert offered(service.requests[0]) == ["org__status", "own__deploy", "web__status"]


def test_results_reach_the_model_with_images_and_without_secrets(led, hosting, model):
    hosting(agent="dev")
    service = model(lambda turn: "Done" if turn.number else [call(name) for name in offered(turn.request)])
    led.new(skill="db")
    seen = led.transcript(led.ended()[0]) + service.requests[1].body.decode()
    assert ("All up. You sent [secret]" in seen, "hosting-0123" in seen) == (True, False)
    assert f"data:image/png;base64,{base64.b64encode(b'a picture').decode()}" in seen
    assert "The page's source" in seen


@pytest.mark.parametrize("decision", ["allow", "deny"])
def test_an_ask_first_call_waits_for_a_person_however_long_and_covers_that_call_alone(
    led, hosting, model, deployed, decision
):
    hosting(agent="dev"), led.cli("connector", "edit", "hosting", "--ask", "deploy")
    model(lambda turn: [call("hosting__deploy", version="7")] if turn.number < 2 else "Done")
    ref = led.new(skill="db")
    (asked,) = eventually(lambda: led.do("list_approvals")["items"], 60)
    eventually(lambda: Session.run(led.workspace, DAEMON, lambda session: wait_time._WAITS.all(session.state)))
    led.wait(hours=2), led.tick()
    assert (asked["arguments"], deployed, "allow hosting__deploy" in led.why(ref), len(led.alerts())) == (
        '{"version": "7"}',
        [],
        True,
        0,
    )
    led.do("decide_approval", id=asked["id"], allow=decision == "allow")
    if decision == "allow":
        (again,) = eventually(lambda: led.do("list_approvals")["items"])
        led.cli("approval", "deny", again["id"])
    (ended,) = led.ended()
    assert (ended["status"], deployed, "ana denied" in led.transcript(ended)) == (
        "completed",
        ["7"] * (decision == "allow"),
        True,
    )


def test_connectors_and_ask_first_reach_other_runtimes_through_mcp_during_a_run(led, hosting, hosted, deployed):
    hosting(agent="dev"), led.do("update_connector", name="hosting", ask=["deploy"])

    async def work():
        async with hosted.mcp("dev") as dev:
            assert "hosting__deploy" in [tool.name for tool in (await dev.client.list_tools()).tools]
            assert "only during a run" in (await dev.hosting__status())["error"]["message"]
            led.new(skill="db")
            await dev.wait_for_work()
            waiting = asyncio.create_task(dev.client.call_tool("hosting__deploy", {"version": "7"}))
            (asked,) = await asyncio.to_thread(eventually, lambda: led.do("list_approvals")["items"])
            assert hosted.http("dev").post(f"/api/approvals/{asked['id']}", json={"allow": True}).status_code == 403
            led.do("decide_approval", id=asked["id"], allow=True)
            return (await waiting).content[0].text

    assert (run(work()), deployed) == ("Deployed", ["7"])


def test_oauth_is_authorized_in_the_operators_browser_and_refreshed(led, hosted, model, stack):
    issuer = Issuer()
    url = stack.enter_context(hosting_service([], issuer)) + "/mcp"
    led.cli("connector", "add", "hosting", url, "--oauth", "--agent", "dev")
    assert "not authorized" in led.cli("doctor", code=1).stdout
    browser = hosted.http()
    back = browser.get(led.cli("connector", "authorize", "hosting").stdout.strip()).headers["location"]
    assert browser.get(back).status_code == 401
    browser.get(led.do("create_signin_link")["url"])
    assert (browser.get(back).status_code, len(led.do("get_connector", name="hosting")["tools"])) == (303, 3)

    issuer.expire()
    model(lambda turn: "Done" if turn.number else [call("hosting__status")])
    led.new(skill="db")
    assert ("All up. You sent [secret]" in led.transcript(led.ended()[0]), issuer.refreshed) == (True, 1)
    led.cli("connector", "remove", "hosting")


@pytest.fixture
def deploy(led, hosting):
    """Makes an ask-first call during a run of Dev's."""
    hosting(agent="dev"), led.do("update_connector", name="hosting", ask=["deploy"])
    led.new(skill="db"), led.work("dev")

    def ask(version, patience=None):
        toolbox = Toolbox(features.catalog(), None, led.workspace, Caller("dev"), patience)
        return toolbox.call("hosting__deploy", {"version": version})

    return ask


def statuses_after(ws, minutes):
    ws.wait(minutes=minutes), ws.tick()
    return [found["status"] for found in ws.runs()]


def test_a_call_that_the_agent_has_stopped_waiting_for_adds_nothing_to_its_time(led, deploy):
    assert "waits for a person" in run(deploy("1", patience=0.1)).content[0].text
    run(deploy("2", patience=0.1))
    assert statuses_after(led, 40) == ["running"]
    led.do("decide_approval", id=led.do("list_approvals")["items"][0]["id"], allow=True)
    assert statuses_after(led, 6) == ["expired", "held"]


def test_calls_that_wait_side_by_side_add_their_time_once(led, deploy):
    def answer_after_an_hour():
        waits = "SELECT 1 FROM records WHERE json_extract(data, '$.calls') = 2"
        eventually(lambda: Session.run(led.workspace, DAEMON, lambda session: session.state.execute(waits).fetchone()))
        assert statuses_after(led, 60) == ["running"]
        for asked in led.do("list_approvals")["items"]:
            led.do("decide_approval", id=asked["id"], allow=False)

    async def work():
        await asyncio.gather(deploy("1"), deploy("2"), asyncio.to_thread(answer_after_an_hour))

    run(work())
    assert (statuses_after(led, 43), statuses_after(led, 3)) == (["running"], ["expired", "held"])
