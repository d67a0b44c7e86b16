"""The real Claude Code and Codex, against a scripted model."""

import json
import time

import pytest

from tests.support import real_clis
from tests.support.clone import eventually
from tests.support.commands import unseen
from tests.support.sandboxes import needs_bubblewrap
from tests.support.services import Reply, anthropic_error
from tests.support.streaming_models import CACHED, TOKENS, streaming_model

both = pytest.mark.parametrize("kind", ["claude", "codex"])
LONG = "Second: " + "語" * 7000 + " and that is all"


@pytest.fixture
def cli(short_path, led, hosted, home, stack, monkeypatch, kind):
    """Connects dev to a model whose replies come of these steps, one for each call. Returns the calls."""

    def connect(steps, /, *arguments, **options):
        calls = []

        def script(call):
            calls.append(call)
            return steps[call.number](call) if call.number < len(steps) else "Done"

        real_clis.program(kind)
        variables = real_clis.furnish(kind, home, stack.enter_context(streaming_model(script)).url, monkeypatch)
        for agent in options.pop("agents", ["dev"]):
            real_clis.connect(led, kind, variables, *arguments, agent=agent, **options)
        return calls

    return connect


@both
@needs_bubblewrap
def test_what_a_person_writes_reaches_the_next_step_once_and_in_order(led, cli):
    waited, failing = [], r"printf '\033[31mred\033[0m'; exit 3"

    def saying(text, reply):
        def step(call):
            waited.append(unseen(led))
            if text:
                led.say("WEB-1", text)
            return reply(call)

        return step

    calls = cli(
        [
            saying(
                "First: use tabs", lambda call: [call.shell(failing), call.tool("comment", ref="WEB-1", body="On it")]
            ),
            saying(LONG, lambda call: [call.tool("get_item", ref="WEB-99")]),
            saying("Third: one more thing", lambda _: "Done"),
            saying(None, lambda call: [call.tool("update_item", ref="WEB-1", status="Review")]),
        ],
        confined=True,
    )
    ref = led.new(skill="db")
    (run,) = led.ended()
    assert (run["status"], led.get(ref)["handed_off_by"]) == ("completed", "dev"), led.transcript(run)
    texts = ("First: use tabs", LONG, "Third: one more thing")
    counts = [[call.said.count(text) for text in texts] for call in calls]
    assert counts == [[0, 0, 0], [1, 0, 0], [1, 1, 0], [1, 1, 1], [1, 1, 1]]
    # Until the model has answered the request that holds it, it does not count as seen.
    assert (waited, unseen(led)) == ([[], ["First:"], ["Second"], ["Third:"]], [])
    assert (run["tokens"], run["cached_tokens"]) == (5 * TOKENS, 5 * CACHED)
    assert sorted(led.steps(run)) == [
        "Commented on WEB-1: On it",
        "Could not read WEB-99: there is no item WEB-99",
        "Moved WEB-1 to Review",
        f"{failing}, exit 3",
    ]
    assert led.unfolded(run, f"{failing}, exit 3") == [("", failing), ("", "red")]


@both
def test_a_hand_off_in_the_turn_that_missed_a_comment_is_refused_and_a_question_is_not_left_unread(led, cli):
    def hand_off(call):
        led.say("WEB-1", "Do NOT hand this off")
        again = call.tool("use_tool", name="update_item", arguments='{"ref": "WEB-1", "status": "Review"}')
        return [call.shell("true"), call.tool("finish_task", summary="Built"), again]

    def finish(call):
        held.append(led.get("WEB-1")["handed_off_by"])
        return [call.tool("use_tool", name="finish_task", arguments='{"summary": "Built"}')]

    held = []
    calls = cli([hand_off, lambda _: "Shall I wait?", finish])
    ref = led.new(skill="db")
    led.ended()
    assert (held, led.get(ref)["handed_off_by"]) == ([None], "dev")
    assert calls[1].said.count("since you have not seen this") == 2
    assert ["Nobody reads your plain replies" in call.said for call in calls[:3]] == [False, False, True]


@both
@needs_bubblewrap
def test_a_returning_run_resumes_and_counts_only_its_own_calls_or_else_starts_afresh(led, cli, home):
    def look(call):
        return [call.shell("echo $MUSTERED_TOKEN remembered-$((6 * 7))"), call.write("README.md", "a\nb\n")]

    def comment(call):
        return [call.tool("comment", ref="WEB-1", body="Back again"), call.append("README.md", "b", "c\nd")]

    def refuse(call):
        refusal = anthropic_error(400, "invalid_request_error", "This conversation is not valid")
        return refusal if "remembered-42" in call.said else "Fresh"

    calls = cli(
        [look, lambda _: "Done", comment, lambda _: "Done", *[refuse] * 30], confined=True, agents=["dev", "qa"]
    )
    ref = led.new(skill="db")
    led.ended(), led.say(ref, "@dev and the index too")
    first, second = led.ended(2)
    resumed = calls[2].said
    assert ("remembered-42" in resumed, resumed.count("# You are"), "and the index too" in resumed) == (True, 1, True)
    assert ("tsk_" in calls[1].said, "tsk_" in resumed) == (True, False)
    assert led.get(ref)["comments"][-1]["body"] == "Back again"
    assert [second[key] for key in ("tokens", "cached_tokens", "cost")] == [
        2 * TOKENS,
        2 * CACHED,
        pytest.approx(first["cost"]),
    ]
    assert first["cost"] > 0
    assert (led.steps(first, "edit"), led.steps(second, "edit")) == (["Wrote README.md +2"], ["Edited README.md +2"])
    ((path, patch),) = led.unfolded(second, "Edited README.md +2")
    assert (path, patch.startswith("@@ -"), patch.endswith(" b\n+c\n+d\n")) == ("README.md", True, True)
    assert led.unfolded(first, *led.steps(first, "command"))[1] == ("", "[secret] remembered-42")
    led.say(ref, "@dev and @qa, have a look")
    for run in led.ended(4)[2:]:
        assert [run[key] for key in ("status", "reply", "tokens")] == ["completed", "Fresh", TOKENS]
        assert ("could not be resumed" in led.transcript(run)) == (run["agent"] == "dev")
    assert real_clis.files_holding(home, "remembered-42") == []


@pytest.mark.parametrize("kind", ["claude"])
def test_a_cli_whose_hooks_are_off_is_told_with_the_result_of_its_next_call(led, cli):
    def look(call):
        led.say("WEB-1", "Use tabs")
        return [call.tool("comment", ref="WEB-1", body="On it")]

    calls = cli([look], "--bare", "--model", "saved-model")
    led.new(skill="db")
    assert led.ended()[0]["status"] == "completed"
    assert (calls[0].request.json["model"], calls[1].said.count("Use tabs")) == ("saved-model", 1)


@pytest.mark.parametrize("kind", ["codex"])
def test_codex_waits_until_the_minute_that_it_names(led, cli):
    spent = {"error": {"type": "usage_limit_reached", "resets_at": int(time.time()) + 3 * 3600}}
    cli([lambda _: Reply(429, spent)])
    ref = led.new(skill="db")
    led.ended(), led.wait(minutes=170), led.tick()
    assert ("subscription is spent" in led.why(ref), len(led.runs("queued", "held"))) == (True, 1)


@pytest.mark.parametrize("kind", ["codex"])
def test_a_run_that_is_stopped_leaves_nothing_in_the_users_history(led, cli, home):
    cli([lambda call: [call.shell("echo remembered-$((6 * 7))")], lambda call: [call.shell("sleep 99")]])
    ref = led.new(skill="db")
    eventually(lambda: any(run["steps"] == 2 for run in led.runs()))
    eventually(lambda: any(b"remembered-42" in file.read_bytes() for file in home.glob(".c*/**/*.jsonl")))
    led.cli("run", "cancel", ref)
    eventually(lambda: not list(led.workspace.private.glob("runs/*")))
    assert real_clis.files_holding(home, "remembered-42") == []


@pytest.mark.parametrize("kind", ["codex"])
def test_codex_hears_what_is_written_during_a_command_that_its_model_runs_from_a_script(led, cli, home, tmp_path):
    led.write(home / ".codex/work.config.toml", 'model = "gpt-6.3-astra"')  # It calls tools only from scripts.
    command = f"cd {tmp_path}; touch begun; until test -f go; do sleep 0.02; done"
    script = f"text(await tools.exec_command({json.dumps({'cmd': command, 'yield_time_ms': 30_000})}))"
    calls = cli([lambda _: [("exec", f'// @exec: {{"yield_time_ms": 60000}}\n{script}')]], "--profile", "work")
    ref = led.new(skill="db")
    eventually((tmp_path / "begun").exists), led.say(ref, "Use tabs"), (tmp_path / "go").touch()
    led.ended()
    assert ([call.said.count("Use tabs") for call in calls[:2]], unseen(led)) == ([0, 1], [])


@pytest.mark.parametrize("kind", ["claude"])
def test_a_subagent_does_not_take_what_is_meant_for_the_model_that_started_it(led, cli):
    def delegate(_):
        led.say("WEB-1", "Use tabs")
        return [("Agent", {"description": "Look", "prompt": "Look around", "run_in_background": False})]

    settings = '{"model": "saved-model"}'
    calls = cli([delegate, lambda call: [call.tool("comment", ref="WEB-1", body="Looking")]], "--settings", settings)
    led.new(skill="db"), led.ended()
    heard = [("# You are" in call.said, call.said.count("Use tabs")) for call in calls[:4]]
    assert heard == [(True, 0), (False, 0), (False, 0), (True, 1)]
    assert calls[0].request.json["model"] == "saved-model"


@pytest.mark.parametrize("kind", ["claude"])
def test_claude_codes_own_wait_shows_on_the_board_and_keeps_the_run(led, cli):
    shown = []

    def after_the_limit(call):
        shown.append(eventually(lambda: "tries again at" in led.why("WEB-1")))
        return [call.shell("true")]

    def later(_):
        shown.append(eventually(lambda: "tries again at" not in led.why("WEB-1")))
        return "Done"

    cli([lambda _: anthropic_error(429, "rate_limit_error", "Slow down", retry_after=0), after_the_limit, later])
    led.new(skill="db")
    assert ([run["status"] for run in led.ended()], shown) == (["completed"], [True, True])
