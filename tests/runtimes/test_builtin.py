"""The builtin runtime, through real litellm against a scripted model."""

import base64
import threading

import pytest

from mustered.store.disk.locks import locked
from tests.support.clone import eventually
from tests.support.served import Served
from tests.support.services import KEY, Reply, anthropic_error, call, model_service, openai_error

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def build(turn):
    steps = [[call("comment", ref=turn.ref, body="Built")], [call("update_item", ref=turn.ref, status="Review")]]
    return steps[turn.number]


def test_the_starter_team_takes_an_issue_to_done_through_a_question_and_a_kill(ws):
    mid_run, killed = threading.Event(), threading.Event()

    def team(turn):
        ref = turn.ref
        if turn.agent == "pm" and "Run the definition-of-done check" in turn.text:
            return [call("update_item", ref=ref, status="Done")]
        if turn.agent == "pm" and "> By email" not in turn.text:
            return [call("ask", ref=ref, question="By email or by SMS?"), call("end_run")]
        if turn.agent == "pm":
            return [
                call("update_item", ref=ref, status="In progress"),
                call("create_task", parent=ref, title="Mail the link", skill="backend"),
                call("create_task", parent=ref, title="Try it", skill="qa", blocked_by=["WEB-3"]),
                call("end_run", reply="Planned"),
            ]
        if turn.agent == "dev" and "WEB-3 commented: Built" in turn.text and "was cut off" in turn.text:
            return [call("update_item", ref=ref, status="Review")]
        if turn.agent == "dev" and turn.number:
            mid_run.set(), killed.wait(60)
        return build(turn) if turn.agent == "dev" else [call("update_item", ref=ref, status="Done")]

    ws.do("update_settings", quiet_period=0)
    with model_service(team) as service:
        ws.cli("provider", "add", "llm", "--kind", "openai-compatible", "--url", f"{service.url}/v1", input=KEY)
        for agent in ("pm", "lead", "dev", "qa"):
            ws.cli("agent", "connect", agent, "builtin", "--provider", "llm", "--model", "gpt-4o")
        with Served(ws) as first:
            ws.new("Password reset")
            eventually(lambda: ws.runs("completed"), 60)  # Or the answer would steer the run that asked.
            ws.say(ws.refs(assignee="ana")[0], "By email")
            assert mid_run.wait(60)
            first.process.kill(), first.process.wait(), killed.set()
        with Served(ws):
            eventually(lambda: ws.refs() == [] and ws.runs("running") == [], 60)

    assert [(run["agent"], run["ref"], run["status"]) for run in ws.runs() if run["started"]] == [
        *(("pm", "WEB-1", "completed"), ("pm", "WEB-1", "completed")),
        *(("dev", "WEB-3", "interrupted"), ("dev", "WEB-3", "completed"), ("lead", "WEB-3", "completed")),
        *(("qa", "WEB-4", "completed"), ("pm", "WEB-1", "completed")),
    ]
    assert ws.get("WEB-3")["comment_count"] == 1
    assert len(list(ws.path.glob("runs/*/*/*/*.md"))) == 7
    assert ws.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("kind", "name", "path"),
    [
        ("openai", "gpt-4o", "/v1/chat/completions"),
        ("anthropic", "claude-sonnet-4-5", "/v1/messages"),
        ("gemini", "gemini-2.5-flash", "/v1beta/models/gemini-2.5-flash:generateContent"),
        ("xai", "grok-4", "/v1/chat/completions"),
    ],
)
def test_each_provider_is_called_in_its_own_protocol_with_its_key(led, model, kind, name, path):
    service = model(build, kind=kind, name=name)
    ref = led.new(skill="db")
    (run,) = led.ended()
    assert (run["status"], run["steps"], run["tokens"], led.get(ref)["assignee"]) == ("completed", 2, 2200, "lead")
    assert [request.path.partition("?")[0] for request in service.requests] == [path] * 2
    assert KEY in str(service.requests[0].headers)


def test_a_receipt_is_committed_and_the_run_is_on_the_timeline(led, model):
    model(build)
    ref = led.new(skill="db")
    briefed_from = led.head
    (run,) = led.ended()
    assert not list(led.path.glob("runs/**/*.md"))
    led.wait(minutes=2), led.tick()
    receipt = next(led.path.glob(f"runs/*/*/*/{run['id']}.md")).read_text()
    for line in (
        "agent: dev",
        "outcome: completed",
        "steps: 2",
        "tokens: 2200",
        "cost: 0.0070",
        f"briefed_from: {briefed_from}",
    ):
        assert line in receipt.replace("'", "").split("\n")
    last = led.events(ref=ref)[-1]
    assert (last["actor"], last["run"], "2 steps, $0.0070" in last["text"]) == ("dev", run["id"], True)
    shown = led.cli("run", "show", run["id"]).stdout
    assert "2 ✓ Commented on WEB-1: Built\n" in shown and "cost $0.0070" in shown


def test_the_key_is_stored_encrypted_and_a_keyless_endpoint_gets_no_key_of_the_servers(led, model, monkeypatch):
    led.do("add_provider", name="paid", kind="anthropic", key=KEY)
    assert all(KEY.encode() not in file.read_bytes() for file in (led.path / ".git/mustered").glob("state.db*"))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-servers-own-0123456789")
    service = model(build, kind="openai-compatible", name="local/llama", key="")
    led.new(skill="db")
    assert (led.ended()[0]["cost"], service.requests[0].json["model"]) == (None, "local/llama")
    assert "sk-servers-own" not in str(service.requests[0].headers)


def test_step_limits_default_by_agent(led):
    led.do("add_provider", name="llm", kind="openai", key=KEY)
    connected = [led.do("connect_agent", handle=h, runtime="builtin", model="m") for h in ("pm", "lead", "dev", "qa")]
    assert [agent["connection"]["steps"] for agent in connected] == [60, 60, 100, 120]


def test_near_its_limit_an_agent_is_told_to_wrap_up_and_at_it_comments_until_a_comment_wakes_it(led, model):
    service = model(lambda turn: build(turn) if "> Go on" in turn.text else [call("list_members")], steps=6)
    ref = led.new(skill="db")
    assert [(run["status"], run["steps"]) for run in led.ended()] == [("out_of_steps", 6)]
    assert ["Wrap up now" in request.body.decode() for request in service.requests] == [False] * 3 + [True] * 3
    (comment,) = led.get(ref)["comments"]
    assert (comment["author"], "this run's 6 steps" in comment["body"], led.queued()) == ("dev", True, [])
    led.say(ref, "Go on")
    assert led.ended(2)[1]["status"] == "completed"


def test_a_models_mistakes_come_back_to_it_as_tool_errors(led, model):
    mistakes = [("comment", "{not json"), call("nothing"), call("update_item", ref="WEB-1", status="Done")]
    model(lambda turn: "Sorry" if turn.number else mistakes)
    led.new(skill="db")
    (run,) = led.ended()
    assert all(words in led.transcript(run) for words in ("not a JSON object", "there is no tool", "without a review"))
    assert (run["status"], run["reply"]) == ("completed", "Sorry")


@pytest.mark.parametrize("sees", [True, False])
def test_attached_images_go_to_a_model_that_takes_them(led, model, sees):
    ref = led.new(skill="db")
    led.write(led.file(ref).with_suffix("") / "shot.png", PNG), led.commit()
    refusal = openai_error(400, "invalid_request_error", "image_url is only supported by certain models.")
    service = model(lambda turn: refusal if "image_url" in turn.text and not sees else "Seen")
    assert led.ended()[0]["status"] == "completed"
    assert (base64.b64encode(PNG) in service.requests[-1].body) == sees


OUT_OF_CREDITS = {
    "openai": openai_error(429, "insufficient_quota", "You exceeded your current quota, please check your plan."),
    "anthropic": anthropic_error(400, "invalid_request_error", "Your credit balance is too low to access the API."),
    "openai-compatible": Reply(402, {"error": {"code": 402, "message": "Payment required"}}),
}


@pytest.mark.parametrize("kind", OUT_OF_CREDITS)
def test_out_of_credits_makes_one_task_for_a_person_and_the_agents_wait_for_it(led, model, kind):
    topped_up = []
    model(lambda turn: "Done" if topped_up else OUT_OF_CREDITS[kind], "dev", "qa", kind=kind)
    ref, _ = led.new(skill="db"), led.new(skill="qa")
    task = eventually(lambda: led.refs(assignee="ana") and not led.runs("running") and led.refs(assignee="ana"), 60)
    assert (len(task), f"waits for {task[0]}" in led.why(ref), led.runs("completed")) == (1, True, [])
    topped_up.append(True), led.move(task[0], "done")
    eventually(lambda: len(led.runs("completed")) == 2)


def test_failed_authentication_is_no_success_and_pauses_the_agent_with_one_alert(led, model):
    service = model(lambda turn: openai_error(401, "invalid_api_key", f"Incorrect API key provided: {KEY}"))
    ref, _ = led.new(skill="db"), led.new(skill="db")
    (run,) = led.ended()
    led.wait(hours=3), led.tick()
    assert (run["status"], len(service.requests), len(led.alerts()), "dev is paused" in led.why(ref)) == (
        "failed",
        1,
        1,
        True,
    )
    assert KEY not in str(led.alerts()) + led.transcript(run)
    assert (len(led.runs("queued")), led.cli("doctor", code=1).stdout.count("fault")) == (2, 1)


def test_a_run_stops_when_it_reaches_the_days_money_and_its_work_is_kept(led, model):
    led.do("set_limits", limits=["daily_dollars=0.01"])
    service = model(lambda turn: [call("list_members")])
    ref = led.new(skill="db")
    assert (led.ended()[0]["status"], len(service.requests), len(led.runs("queued"))) == ("interrupted", 3, 1)
    assert "0.01 dollars" in led.why(ref)


@pytest.mark.parametrize("skills", [("db", "qa", "product"), ("product", "qa", "db")])
def test_only_a_few_runs_share_the_server_and_the_rest_queue(led, model, skills):
    release = threading.Event()
    led.do("set_limits", limits=["concurrent_runs=2"])
    service = model(lambda turn: release.wait(60) and "Done", "dev", "qa", "pm")
    with locked(led.workspace.private / "daemon.lock"):  # One pass sees all three, so they are queued at one instant.
        refs = [led.new(skill=skill) for skill in skills]
    eventually(lambda: len(service.requests) == 2, 60)
    led.tick()
    running, why = [run["ref"] for run in led.runs("running")], led.why(refs[2])
    release.set()
    assert (running, "concurrent_runs is 2" in why) == (refs[:2], True)
    led.ended(3)


def test_one_agents_runs_call_the_model_together_and_each_commits_as_itself(led, model):
    together = threading.Barrier(4, timeout=60)

    def script(turn):
        together.wait()
        return [call("update_item", ref=turn.ref, status="Review")]

    model(script, parallel=4)
    for _ in range(4):
        led.new(skill="db")
    for run in led.ended(4):
        assert led.git("log", "--format=%s", f"--grep=Run: {run['id']}").startswith(f"{run['ref']}: move to Review")


def test_a_board_that_is_idle_for_a_week_calls_no_model(led, model):
    service = model(build, "dev", "pm", "qa")
    led.new(status="backlog", skill="db"), led.new(status="done", assignee="dev"), led.new(assignee="ana")
    for _ in range(7):
        led.wait(days=1), led.tick()
    assert (service.requests, led.runs()) == ([], [])


def test_a_lost_encryption_key_is_named(led, model, monkeypatch):
    model(build)
    monkeypatch.setenv("MUSTERED_SECRET_KEY", "another key")
    led.new(skill="db")
    assert "encryption key has changed" in led.ended()[0]["note"]
    assert "cannot be decrypted" in led.cli("doctor", code=1).stdout


def test_a_reply_that_was_cut_off_is_a_failure_and_its_calls_are_not_made(led, model):
    half = {"id": "1", "type": "function", "function": {"name": "comment", "arguments": '{"ref":"WEB-1","body":"H"}'}}
    choice = {"index": 0, "message": {"role": "assistant", "tool_calls": [half]}, "finish_reason": "length"}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    model(lambda turn: Reply(body={"id": "1", "object": "chat.completion", "choices": [choice], "usage": usage}))
    led.new(skill="db")
    run = led.ended()[0]
    assert (run["status"], run["tokens"], "cut off" in run["note"], run["steps"] or 0) == ("failed", 15, True, 0)


def test_half_of_a_surrogate_pair_from_a_model_breaks_nothing(led, model):
    model(lambda turn: "Done \ud83d" if turn.number else [("search", '{"query": "\ud83d"}')])
    led.new(skill="db")
    assert [led.ended()[0][key] for key in ("status", "reply")] == ["completed", "Done ?"]
