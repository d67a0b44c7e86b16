"""`run start` can come before the daemon has read the change that it is for."""

import pytest


@pytest.mark.parametrize("has_led", [False, True])
def test_a_start_outlasts_earlier_changes_but_not_later_ones(ws, has_led):
    ws.do("update_settings", quiet_period=120)
    if has_led:
        ws.tick()
    ref = ws.new()
    (started,) = ws.do("start_run", ref=ref)["items"]
    ws.new("Another commit", status="backlog"), ws.tick()
    assert [(run["id"], run["not_before"]) for run in ws.runs()] == [(started["id"], started["not_before"])]

    ws.say(ref, "One more thing")
    assert ws.work("pm", timeout=0)["run"] is None
