"""The real Claude Code and Codex on a worker."""

import pytest

from tests.support import real_clis
from tests.support.commands import unseen
from tests.support.streaming_models import CACHED, streaming_model
from tests.support.workers import needs_broker

pytestmark = needs_broker


@pytest.mark.parametrize("kind", ["claude", "codex"])
def test_a_cli_is_steered_and_resumed_on_a_worker(led, server, hire, stack, tmp_path, monkeypatch, kind):
    said = []

    def script(call):
        said.append(call.said)
        if call.number:
            return "Done"
        led.say("WEB-1", "Use tabs")
        return [call.shell("echo remembered-$((6 * 7))"), call.write("notes.md", "a\nb\n")]

    real_clis.program(kind)
    url = stack.enter_context(streaming_model(script)).url
    variables = real_clis.furnish(kind, tmp_path / "one", url, monkeypatch)
    hire(server, "one", **variables).ready()
    real_clis.connect(led, kind, variables)
    ref = led.new(skill="db")
    led.ended()
    assert (said[1].count("Use tabs"), unseen(led)) == (1, [])
    led.say(ref, "@dev and the index too")
    assert [run["cached_tokens"] for run in led.ended(2)] == [2 * CACHED, CACHED]
    assert sorted(led.steps(led.runs()[0])) == ["Ran echo remembered-$((6 * 7))", "Wrote notes.md +2"]
    assert led.unfolded(led.runs()[0], "Wrote notes.md +2") == [("notes.md", "@@ -0,0 +1,2 @@\n+a\n+b\n")]
    assert "It runs on the worker" in led.transcript(led.runs()[1])
    assert ("remembered-42" in said[2], "and the index too" in said[2]) == (True, True)
    assert real_clis.files_holding(tmp_path / f"one/.{kind}", "remembered-42") == []
