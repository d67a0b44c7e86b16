"""What runs may take of the machine. The machine is made to look small, so that nothing really runs out."""

import os
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest

from mustered.machines.sandbox import resource_limits
from mustered.store.state import runs, state
from tests.support.commands import shell
from tests.support.sandboxes import MEGABYTE, errand, exhausting


def test_a_coding_cli_that_would_fill_the_disk_is_stopped(led, hosted, monkeypatch):
    command, cause = exhausting(monkeypatch, "disk")
    shell(led, command), led.new(skill="db")
    run = led.ended()[0]
    assert (run["status"], cause in run["note"]) == ("failed", True)


@pytest.mark.parametrize(("held", "is_stopped"), [(200, False), (700, True)])
def test_a_command_is_not_stopped_for_memory_that_others_took(monkeypatch, tmp_path, held, is_stopped):
    memory = SimpleNamespace(total=2000 * MEGABYTE, available=1200 * MEGABYTE)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(resource_limits, "_sizes", lambda _: [held * MEGABYTE])
    watched, memory.available = resource_limits.Reserves(tmp_path), 90 * MEGABYTE
    assert bool(watched.breach(os.getpid())) is is_stopped


def test_the_oldest_transcripts_make_room_for_new_ones(led, monkeypatch):
    def speak():
        run = errand(led)
        with closing(state.connect(led.workspace)) as db:
            for _ in range(16):
                runs.record(db, run["id"], run["started"], runs.Said.OUTPUT, "x" * runs.LINE_CHARS)
        led.do("end_run", by="dev")
        return run

    monkeypatch.setattr(runs, "STATE_BYTES", 2 * MEGABYTE)
    transcripts = [led.transcript(run) for run in [speak() for _ in range(4)]]
    assert transcripts[:2] == ["note: This transcript was removed, to make room for newer ones."] * 2
    assert [len(text) > MEGABYTE for text in transcripts[2:]] == [True, True]
    assert [run["status"] for run in led.runs()] == ["completed"] * 4
