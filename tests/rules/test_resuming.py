from datetime import timedelta

import pytest

from mustered.rules.resuming import Size, is_cheaper


@pytest.mark.parametrize(
    ("latest", "idle_minutes", "is_cached", "resumes"),
    [
        (30_000, 1, True, True),
        (30_000, 5, True, False),
        (30_000, 1, False, False),
        (120_000, 1, True, False),
        (4500, 30, True, True),
        (4500, 1, False, True),
    ],
)
def test_a_conversation_goes_on_while_it_is_cached_and_not_too_long_or_while_it_is_short(
    latest, idle_minutes, is_cached, resumes
):
    assert is_cheaper(Size(4000, latest), timedelta(minutes=idle_minutes), 300, is_cached=is_cached) == resumes
