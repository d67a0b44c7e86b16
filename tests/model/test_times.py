from datetime import UTC, datetime

import pytest

from mustered.model.times import retry_after


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        *(("120", 120), (" 0 ", 0), ("1.5", 1.5), ("9" * 5000, 7 * 24 * 3600)),
        ("Mon, 01 Mar 2027 12:01:30 GMT", 90),
        ("Monday, 01-Mar-27 12:01:30 GMT", 90),
        ("Mon Mar  1 12:01:30 2027", 90),
        ("Mon, 01 Mar 2027 11:00:00 GMT", 0),
        *((bad, None) for bad in (None, "", "soon", "-5", "nan", "inf", "²", "Mon, 32 Mar 2027 12:00:00 GMT")),
    ],
    ids=lambda value: str(value)[:32],
)
def test_retry_after_is_seconds_or_any_form_of_http_date(header, seconds):
    assert retry_after(header, datetime(2027, 3, 1, 12, tzinfo=UTC)) == seconds
