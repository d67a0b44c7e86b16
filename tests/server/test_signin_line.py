"""Where `serve` prints its sign-in link."""

import os
import subprocess

import pytest


@pytest.mark.parametrize(("output", "has_link"), [(os.pipe, False), (os.openpty, True)])
def test_a_terminal_gets_the_link_and_a_pipe_does_not(led, monkeypatch, output, has_link):
    monkeypatch.delenv("MUSTERED_SIGNIN_LINK", raising=False)
    ours, theirs = output()
    process = led.spawn("serve", "--port", "0", stdout=theirs, stderr=subprocess.DEVNULL)
    with os.fdopen(ours) as lines, process:
        os.close(theirs)
        _, said = lines.readline(), lines.readline()
        process.terminate()
    assert ("/signin/link_" in said, "signin --as ana" in said) == (has_link, not has_link)
