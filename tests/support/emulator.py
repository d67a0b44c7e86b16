"""The npm package `emulate`: GitHub's, Slack's and other services' APIs on free loopback ports."""

import json
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / ".venv-node"
_PROGRAM = """
import { createEmulator } from "emulate";
const [seed, ...services] = process.argv.slice(1);
const start = (service) => createEmulator({ service, port: 0, hostname: "127.0.0.1", seed: JSON.parse(seed) });
const started = await Promise.all(services.map(start));
console.log(JSON.stringify(started.map((emulator) => emulator.url)));
process.stdin.on("end", () => process.exit()).resume();
"""


@contextmanager
def emulator(*services, seed):
    """Yields each service's URL by its name. `seed` is what emulate's seed file would hold."""
    if not (FOLDER / "emulator").exists():
        pytest.skip("needs the emulate package: install Node.js 24 or newer with npm, and run `make peers`")
    command = [FOLDER / "node", "--input-type=module", "--eval", _PROGRAM, json.dumps(seed), *services]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        tempfile.TemporaryDirectory() as home,
        subprocess.Popen(command, cwd=FOLDER, env={"HOME": home}, **pipes) as node,
    ):
        yield dict(zip(services, json.loads(node.stdout.readline()), strict=True))
