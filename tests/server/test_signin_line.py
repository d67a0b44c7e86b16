"""Where `serve` prints its sign-in link."""

import os

import pytest

from tests.support.forks import Forked


@pytest.mark.parametrize(("output", "has_link"), [(os.pipe, False), (os.openpty, True)])
def test_a_terminal_gets_the_link_and_a_pipe_does_not(led, monkeypatch, output, has_link):
    monkeypatch.delenv("MUSTERED_SIGNIN_LINK", raising=False)
    ours, theirs = output()
    with os.fdopen(theirs, "w") as file:
        process = Forked("-C", led.path, "serve", "--port", "0", stdout=file)
    with os.fdopen(ours) as lines:
        _, said = lines.readline(), lines.readline()
        process.terminate(), process.wait(60)
    assert ("/signin/link_" in said, "signin --as ana" in said) == (has_link, not has_link)
