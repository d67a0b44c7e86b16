from datetime import UTC, datetime

import pytest


@pytest.fixture
def hourly():
    """A schedule whose slots are half an hour from now, so that none comes up by itself during a test."""
    return f"{(datetime.now(UTC).minute + 30) % 60} * * * *"
