"""Running a test's module as a program, with mounts or a network of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


def run_apart(file, namespace, *arguments):
    unshare = "unshare", "--map-root-user", namespace
    if not (shutil.which("unshare") and shutil.which("ip")) or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("needs Linux's unprivileged user namespaces, and: apt install util-linux iproute2")
    env = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
    assert subprocess.run([*unshare, sys.executable, "-P", file, *arguments], env=env).returncode == 0
