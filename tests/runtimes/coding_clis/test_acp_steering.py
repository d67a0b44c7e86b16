"""What a person writes, on its way to an ACP agent."""

import json
from pathlib import Path

import pytest

from tests.support.clone import eventually
from tests.support.commands import preset, unseen, written


@pytest.mark.parametrize("scenario", ["steerable", "unsteerable"])
def test_an_agent_is_told_within_its_turn_where_it_can_be_and_otherwise_before_it_stops(led, hosted, home, scenario):
    preset(led, "acp", scenario, unconfined=True)
    ref = led.new(skill="db")
    eventually(lambda: any(run["steps"] for run in led.runs()))
    led.say(ref, "First: use tabs")
    folder = Path(written(home, "waiting"))
    led.say(ref, "Second: and tests")
    assert unseen(led) == ["First:", "Second"]
    (folder / "go").touch()
    run = led.ended()[0]
    told = json.loads(run["reply"])
    quoted = [[line for line in text.splitlines() if line.startswith(">")] for text in told]
    first, second = "> First: use tabs", "> Second: and tests"
    assert quoted == ([[first], [second]] if scenario == "steerable" else [[first, second]])
    assert (run["status"], unseen(led)) == ("completed", [])
