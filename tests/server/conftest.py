import tempfile
from unittest import mock

import pytest

from tests.support.home import furnish


@pytest.fixture(scope="module")
def module_home():
    """For a server that a whole file shares, since starting one takes longer than most tests."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict("os.environ", HOME=folder):
        yield furnish(folder)
