"""The tunnel's two ends, joined directly."""

import random
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from mustered.machines import run_cleanup
from mustered.machines.network import bridge, tunnel
from tests.support.clone import eventually

PYTHON = [sys.executable, "-I", "-S"]
ECHOED_BESIDE_A_STALLED_ONE = """
import os, socket, sys, threading
def connect():
    (line := socket.socket(socket.AF_UNIX)).connect(sys.argv[1])
    return line
def send(line, data):
    line.sendall(data), line.shutdown(socket.SHUT_WR)
threading.Thread(target=send, args=(connect(), bytes(20_000_000)), daemon=True).start()
for size in (0, 1, 65535, 65536, 3_000_000):
    threading.Thread(target=send, args=(line := connect(), data := os.urandom(size))).start()
    print(line.makefile("rb").read() == data)
"""


@pytest.fixture
def ends(stack):
    """The socket inside, which leads to an echo outside, and the words that start a command in there."""
    folder = Path(stack.enter_context(run_cleanup.scratch()))
    inner, outer = str(folder / "in"), str(folder / "out")

    def echo(client):
        while data := client.recv(65536):
            client.sendall(data)

    listener = stack.enter_context(socket.create_server(outer, family=socket.AF_UNIX))
    threading.Thread(target=bridge.serve, args=(listener, echo), daemon=True).start()
    start = [*PYTHON, tunnel.__file__]
    return inner, [*start, "outside", outer, "--", *start, "inside", inner, "--"]


def test_a_command_keeps_its_input_its_output_and_its_status(ends):
    data = random.Random(1).randbytes(2_000_000)
    done = subprocess.run([*ends[1], "sh", "-c", "cat; echo no >&2; exit 9"], input=data, capture_output=True)
    assert (done.returncode, done.stdout == data, done.stderr) == (9, True, b"no\n")


def test_unread_input_and_a_stalled_connection_hold_up_no_other(ends):
    argv = [*ends[1], *PYTHON, "-c", ECHOED_BESIDE_A_STALLED_ONE, ends[0]]
    assert subprocess.run(argv, input=bytes(2_000_000), capture_output=True, timeout=60).stdout == b"True\n" * 5


def test_what_a_command_leaves_running_does_not_keep_it_open(ends, tmp_path):
    script = f"(until [ -e {tmp_path}/over ]; do sleep 0.05; done; rm {tmp_path}/over) 2> /dev/null & echo Bye"
    assert subprocess.run([*ends[1], "sh", "-c", script], input=b"", capture_output=True, timeout=60).stdout == b"Bye\n"
    (tmp_path / "over").touch(), eventually(lambda: not (tmp_path / "over").exists())


@pytest.mark.parametrize("junk", [r"b'\1\0\0\0\0\xff\xff' + bytes(65535)", r"b'\0' + os.urandom(4) + b'\0\1\0'"])
def test_an_inner_end_that_floods_is_cut_off(ends, junk):
    flood = f"import os\nwhile True: os.write(1, {junk})"
    outside = ends[1][: ends[1].index("--") + 1]
    with subprocess.Popen([*outside, *PYTHON, "-c", flood], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as relay:
        assert b"Traceback" in relay.stderr.readline()
        relay.kill()
