from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mustered.model import dates
from mustered.model.dates import Toward, TwoMeanings
from mustered.model.errors import Invalid

NOW = datetime(2027, 3, 15, 1, 30, tzinfo=ZoneInfo("America/New_York"))
"""A Monday, less than a day after the clocks went forward."""


def shown(text, toward):
    when = dates.read(text, NOW, toward)
    return str(when.whole_day or when.moment.isoformat(" ", "minutes"))


@pytest.mark.parametrize(
    ("text", "past", "future"),
    [
        ("Monday", "2027-03-15", "2027-03-15"),
        ("tues", "2027-03-09", "2027-03-16"),
        ("last monday", "2027-03-08", None),
        ("next monday", "2027-03-22", None),
        ("monday at 9", "2027-03-08 09:00", "2027-03-15 09:00"),
        ("5:30 p.m.", "2027-03-14 17:30", "2027-03-15 17:30"),
        ("noon tomorrow", "2027-03-16 12:00", None),
        ("Feb 29", "2024-02-29", "2028-02-29"),
        ("3rd of May, 12am", "2026-05-03 00:00", "2027-05-03 00:00"),
        ("7d", "2027-03-09", "2027-03-22"),
        ("7 days ago", "2027-03-08", None),
        ("3.days.ago", "2027-03-12", None),
        ("24h", "2027-03-14 00:30-05:00", "2027-03-16 01:30-04:00"),
        ("2027/1/5", "2027-01-05", None),
        ("20270105", "2027-01-05", None),
        ("2027-01-05T09:30:15.5Z", "2027-01-05 09:30+00:00", None),
        ("2027-01-05 09:30-05", "2027-01-05 09:30-05:00", None),
        ("05/05/2027", "2027-05-05", None),
        ("1/31/27 2:05 PM", "2027-01-31 14:05", None),
        ("Fri Feb 13 2026 14:05:00 GMT+0100 (Central European Time)", "2026-02-13 14:05+01:00", None),
    ],
)
def test_the_direction_matters_only_where_the_text_leaves_it_open(text, past, future):
    assert (shown(text, Toward.PAST), shown(text, Toward.FUTURE)) == (past, future or past)


@pytest.mark.parametrize("text", ["01/02/2027", "1.2.2027", "27-01-31", "01/02/27 9:00"])
def test_two_meanings_are_refused(text):
    with pytest.raises(TwoMeanings):
        dates.read(text, NOW, Toward.FUTURE)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "soon",
        "15",
        "12.01",
        "1/2",
        "Jan 31 14",
        "May 2027",
        "Feb 30",
        "2027-02-30",
        "Tue 15 Mar 2027",
        "friday 25:00",
    ],
)
def test_nothing_is_guessed(text):
    with pytest.raises(Invalid, match="is not a date"):
        dates.read(text, NOW, Toward.FUTURE)


@given(
    st.dates(date(1970, 1, 1), date(2069, 12, 31)),
    st.sampled_from(["%F", "%d %B %Y", "%a, %b %d, %Y", "%d/%b/%y", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%y-%m-%d"]),
)
def test_a_day_reads_back_or_is_refused_and_never_becomes_another(day, form):
    try:
        assert dates.read_stored(day.strftime(form)).whole_day == day
    except TwoMeanings as refusal:
        assert str(day) in refusal.hint


@given(st.lists(st.sampled_from([*"0129-/.:,+ tz٣²", "2027", "9999", "12", "jan", "mon", "at ", "pm", "w", " ago"])))
def test_any_text_is_a_date_or_a_clear_error(pieces):
    try:
        assert dates.read("".join(pieces), NOW, Toward.FUTURE).day
    except Invalid as error:
        assert error.hint
