import tempfile
from pathlib import Path
from unittest import mock

import pytest


@pytest.fixture(scope="module")
def module_home():
    """For a server that a whole file shares, since starting one takes longer than most tests."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict("os.environ", HOME=folder):
        Path(folder, ".gitconfig").write_text("[user]\nname = Ana Silva\nemail = ana@example.com\n[gc]\nauto = 0\n")
        yield Path(folder)
