"""A disk that is really full: a small tmpfs, mounted in a namespace of the test's own."""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from mustered.cli.main import mustered
from tests.faults.namespaces import run_apart
from tests.faults.soundness import assert_sound
from tests.support.clone import Clone
from tests.support.full_disks import fill


def test_a_write_with_ever_more_room_fails_clearly_and_loses_nothing(either, tmp_path):
    either.new(assignee="dev"), either.tick()
    (tmp_path / "disk").mkdir()
    run_apart(__file__, "--mount", either.path, tmp_path / "disk")


def ask_with_ever_more_room(original, disk):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=6m", "tmpfs", disk], check=True)
    # A block at a time is the long form.
    for room in itertools.count(0, 4096 if os.environ.get("EVERY_CALL") else 5 * 4096):
        shutil.rmtree(disk / "ws", ignore_errors=True)
        ws = Clone(shutil.copytree(original, disk / "ws"))
        fill(disk, room)
        command = ["-C", str(ws.path), "--json", "ask", "WEB-1", "Why?", "--as", "dev"]
        error = json.loads(CliRunner().invoke(mustered, command, catch_exceptions=False).stdout).get("error")
        (disk / "filler").unlink()
        landed = not error or error["code"] == "unfinished"
        assert landed or re.search("is full|No space left|Out of diskspace", error["message"]), error
        assert "delet" not in str(error), "the hint would lose the state"
        assert (len(ws.refs()) - 1, len(ws.get("WEB-1")["blocked_by"])) == (landed, landed), error
        assert_sound(ws)
        if not error:
            assert room > 0
            assert ws.say("WEB-1") and ws.tick(take_over=True)
            return


if __name__ == "__main__":
    ask_with_ever_more_room(*map(Path, sys.argv[1:]))
