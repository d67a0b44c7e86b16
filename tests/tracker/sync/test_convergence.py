import os

import pytest

from tests.support.histories import History

# The ids that Mustered draws are random too, so a failure may need a few runs of its seed to show again.
HISTORIES = int(os.environ.get("HISTORIES", "3"))
ONCE_FAILED = (382, 827)


@pytest.mark.parametrize("seed", sorted({*range(HISTORIES), *ONCE_FAILED}))
def test_three_clones_converge_and_lose_nothing(tmp_path, seed):
    History(tmp_path, seed).play(steps=30)
