"""Only a forge's own package knows which forge a repository has."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from mustered.model.errors import Refused
from tests.support.project import code_repository

ROOT = Path(__file__).parents[3]


def test_nothing_that_works_on_any_repository_reads_its_github_field():
    code = {*ROOT.glob("mustered/code/**/*.py")} - {*ROOT.glob("mustered/code/forges/github/*.py")}
    pages = ("code.html", "item.html", "proposal.html", "pull.html", "settings/repositories.html")
    templates = [ROOT / "web/templates" / name for name in pages]
    assert code
    assert [file for file in code if re.search(r"(?<!forges)\.github\b", file.read_text())] == []
    assert [file for file in templates if "github" in file.read_text().lower()] == []


def test_a_local_repository_loads_no_client_of_github(ws, tmp_path):
    origin, _ = code_repository(tmp_path)
    command = ["-m", "mustered", "-C", ws.path, "board", "repo", "WEB", origin.path]
    done = subprocess.run([sys.executable, "-X", "importtime", *command], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "mustered.code.forges.local" in imported
    assert not imported & {"github", "mustered.code.forges.github.api"}


def test_a_name_with_no_connected_forge_is_refused(ws):
    with pytest.raises(Refused, match="acme/shop reads as a repository on GitHub, which is not connected"):
        ws.do("set_repository", board="WEB", url="acme/shop")
