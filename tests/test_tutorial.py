"""Types the tutorial's commands into a terminal, and compares what comes back with what the page shows."""

import os
import pty
import re
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.support.clone import MUSTERED, eventually, git

PAGE = Path(__file__).parents[1] / "docs/tutorial.md"
STEP = re.compile(r"^```sh\n(.*?)^```\n(?:```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)


def in_terminal(commands, folder):
    """The exit status, what the screen shows, and the folder that the shell ended in."""
    screen, terminal = pty.openpty()
    script = f"trap 'pwd > ~/folder' EXIT\n{commands}"
    streams = {"stdin": subprocess.DEVNULL, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen(["sh", "-ec", script], cwd=folder, **streams) as shell, ExitStack() as unfinished:
        unfinished.callback(shell.kill)  # Or a command that hangs would outlast the test's time limit.
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            while chunk := os.read(screen, 65536):
                shown += chunk
        shell.wait()
    os.close(screen)
    text = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", shown.decode())
    return shell.returncode, re.sub(r" *\r+\n", "\n", text), (Path.home() / "folder").read_text().strip()


def serving(command, folder, stack):
    """On a free port, until the test ends. A reader is slower than the daemon's first pass."""
    server = subprocess.Popen([*command.split(), "--port", "0"], cwd=folder, stdout=subprocess.PIPE, text=True)
    stack.enter_context(server)
    stack.callback(server.terminate)
    printed = server.stdout.readline() + server.stdout.readline()
    eventually(lambda: git(folder, "for-each-ref", "refs/mustered/cursor"))
    return printed


def test_the_commands_of_the_tutorial_print_what_it_shows(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(MUSTERED).parent), prepend=os.pathsep)
    monkeypatch.setenv("COLUMNS", "100")
    page, folder = PAGE.read_text(), tmp_path
    steps = STEP.findall(page)
    assert 2 * (len(steps) + sum(bool(shown) for _, shown in steps)) == page.count("```") > 0
    with ExitStack() as stack:
        for commands, shown in steps:
            if commands == "mustered serve\n":
                status, printed = 0, serving(commands, folder, stack)
            else:
                status, printed, folder = in_terminal(commands, folder)
            assert status == shown.startswith("error:"), commands + printed
            pattern = ".*".join(map(re.escape, (shown or "…").split("…")))
            assert re.fullmatch(pattern, printed, re.DOTALL), commands + printed
