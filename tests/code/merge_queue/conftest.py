import pytest

from tests.support.merge_queue import Queue


@pytest.fixture
def queue(project, tmp_path):
    return Queue(project, tmp_path)
