import pytest

from mustered import features
from mustered.model import ranges
from mustered.model.errors import Invalid
from mustered.registry import schemas
from mustered.store.session import Caller


def test_every_number_that_an_action_takes_has_a_range_that_refuses_its_neighbours(ws):
    numbers = [
        (action, name)
        for action in features.catalog()
        for name, about in schemas.properties(action).items()
        if about["type"] in ("integer", "number")
    ]
    assert len(numbers) > 30
    assert [(action.name, name) for action, name in numbers if not ranges.of_argument(action.name, name)] == []
    for action, name in numbers:
        allowed = ranges.of_argument(action.name, name)
        for value in (allowed.least - 1, allowed.most + 1):
            with pytest.raises(Invalid, match=f"is not {allowed.noun}"):
                action.perform(ws.workspace, Caller(), {name: value})


@pytest.mark.parametrize(
    "setting", ["run_minutes=0", "run_minutes=10081", "failures_in_a_row=0", "daily_runs=1.5", "daily_dollars=nan"]
)
def test_a_limit_outside_its_range_is_refused(ws, setting):
    with pytest.raises(Invalid) as refusal:
        ws.do("set_limits", limits=[setting])
    assert "number from" in refusal.value.hint


def test_a_stored_zero_still_opens_and_gives_a_run_a_minute(ws):
    ws.replace("mustered.yml", "timezone", "limits:\n  run_minutes: 0\n  daily_runs: 0\n\ntimezone"), ws.commit()
    limits = {limit["name"]: limit["value"] for limit in ws.do("get_limits")["limits"]}
    assert (limits["run_minutes"], limits["daily_runs"], ws.problems()) == (1, 0, [])
