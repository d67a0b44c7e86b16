"""What GitHub asks of a client, so that it stays within the secondary rate limits."""

from datetime import timedelta
from itertools import pairwise

import pytest

from mustered.code.forges.github import rate_limits
from mustered.code.forges.github.api import RateLimited
from mustered.model.times import system_clock
from tests.support.github.world import Refusal


def test_writes_are_a_second_apart(hub, shop, client, monkeypatch):
    numbers = [shop.open_pull("task/WEB-1", "main").number for _ in range(2)]
    monkeypatch.setattr(rate_limits, "SECONDS_BETWEEN_WRITES", 1)
    for number in numbers:
        client.close_pull(number)
    assert [later - earlier >= 1 for earlier, later in pairwise(hub.writes)] == [True]


@pytest.mark.parametrize(
    ("headers", "expected"),
    [({}, [60, 120, 240, 480, 960, 1920, 3600, 3600]), ({"retry-after": "7"}, [7, 14, 28])],
)
def test_the_wait_doubles_while_a_secondary_limit_comes_back(hub, shop, client, monkeypatch, headers, expected):
    now, number = system_clock(), shop.open_pull("task/WEB-1", "main").number
    monkeypatch.setattr(rate_limits, "system_clock", lambda: now)

    def wait():
        nonlocal now
        client.pull(number)  # That reads get through says nothing about writes.
        refusal = Refusal(403, "You have exceeded a secondary rate limit", headers)
        hub.refusing_once["PATCH /repos/{owner}/{repo}/pulls/{pull_number}"] = refusal
        with pytest.raises(RateLimited) as limited:
            client.close_pull(number)
        before, now = now, limited.value.until
        return round((now - before) / timedelta(seconds=1))

    assert [wait() for _ in expected] == expected
    client.close_pull(number)
    assert wait() == expected[0]
