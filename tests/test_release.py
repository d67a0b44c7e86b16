"""The repository's own files."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from mustered import __version__

ROOT = Path(__file__).parents[1]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint: install it from conda-forge or Homebrew")
def test_the_workflow_that_runs_the_tests_passes_actionlint():
    result = subprocess.run(["actionlint", ROOT / ".github/workflows/test.yml"], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")


def test_the_changelogs_latest_release_is_this_version():
    assert re.findall(r"(?m)^## (?!Unreleased)(\S+)", (ROOT / "CHANGELOG.md").read_text())[0] == __version__
