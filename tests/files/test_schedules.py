import pytest

from mustered.files.document import Document
from mustered.files.errors import Unreadable
from mustered.files.frontmatter import Layout
from mustered.files.schedules import parse, read_schedule
from mustered.model.errors import Invalid


def document(front):
    return Document.parse(f"---\n{front}\n---\n".encode(), Layout())


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("daily at 08:00", "every day at 08:00"),
        ("Every day at 12am", "every day at 00:00"),
        ("daily at 9 a.m. and 5pm", "every day at 09:00 and 17:00"),
        ("daily at 08:00, weekdays 1–5", "every weekday at 08:00"),
        ("daily at 8am on mon and wed", "every Monday and Wednesday at 08:00"),
        ("weekdays 9am", "every weekday at 09:00"),
        ("Mon - Fri at 9:30 PM", "every weekday at 21:30"),
        ("weekends at noon", "every Saturday and Sunday at 12:00"),
        ("every mon, wed at 17:30", "every Monday and Wednesday at 17:30"),
        ("tuesdays and thurs 8.15", "every Tuesday and Thursday at 08:15"),
        ("fri to mon at 7", "every Monday, Friday, Saturday and Sunday at 07:00"),
        ("weekly on friday at 16:00", "every Friday at 16:00"),
        ("monthly on the 1st at 09:00", "on the 1st of the month at 09:00"),
        ("monthly on the 31st at 09:00", "on the last day of the month at 09:00"),
        ("monthly on the 30th at 9", "on the 30th of the month, or February's last day, at 09:00"),
        ("last day of the month at 12pm", "on the last day of the month at 12:00"),
        ("once at 2027-03-01 09:00", "once on Mon 1 Mar 2027 at 09:00"),
        ("2027-03-01T09:00", "once on Mon 1 Mar 2027 at 09:00"),
        ("every 15 minutes", "every 15 minutes"),
        ("every 6 hours", "every day at 00:00, 06:00, 12:00 and 18:00"),
        ("@hourly", "every hour"),
        ("* * * * *", "every minute"),
        ("0,15,30,45 * * * *", "every 15 minutes"),
        ("*/25 * * * *", "every hour at :00, :25 and :50"),
        ("*/15 9-17 * * MON-FRI", "every 15 minutes from 09:00 to 17:45, every weekday"),
        ("0 9-9 * * 7", "every Sunday at 09:00"),
        ("0 9 31 * *", "on the 31st of months that have one at 09:00"),
        ("0 9 * jan,jul 1#2", "on the 2nd Monday of the month in January and July at 09:00"),
    ],
)
def test_a_schedule_means_what_it_looks_like_quoted_or_not(typed, words):
    for written in (typed, f'"{typed}"', f"{typed}  # a comment\r"):
        assert str(read_schedule(document(f"schedule: {written}\ntimezone: asia/kolkata"))) == f"{words} (Asia/Kolkata)"


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("0 0 31 2 *", "never comes"),
        ("* * * * * *", "has 6 fields"),
        ("0 9 * *", "has 4 fields"),
        ("61 * * * *", "“61” is not a cron minute"),
        ("*/0 * * * *", "is not a cron minute"),
        ("0 9 r * *", "is not a cron day"),
        ("0 9 1 * 1#2", "both"),
        ("0 9 1-7 * */7", "read differently"),
        ("0 9 */2 * mon", "read differently"),
        ("daily", "no time of day"),
        ("daily at 25:00", "not a time of day"),
        ("daily at 13pm", "not a time of day"),
        ("daily at 8:00 and 9:30", "differ in their minutes"),
        ("daily at 08:00 EST", "not a schedule"),
        ("weekly at 09:00", "not a schedule"),
        ("every other monday at 09:00", "not a schedule"),
        ("monthly on the 32nd at 09:00", "no month has a 32nd"),
        ("once at 2027-02-30 09:00", "not a date"),
        ("once at 2027-03-01 09:00 and 2027-04-01 09:00", "not a schedule"),
        ("once at 9999-12-31 23:59", "millennium"),
        ("every 7 minutes", "do not divide an hour"),
        ("1 " * 200, "longer than"),
    ],
)
def test_a_bad_schedule_is_refused_with_its_line_and_cause(typed, cause):
    with pytest.raises(Invalid, match=cause):
        parse(typed)
    with pytest.raises(Unreadable, match=cause) as refusal:
        read_schedule(document(f"title: A\nschedule: {typed}"))
    assert refusal.value.line == 3
    assert refusal.value.fix


@pytest.mark.parametrize("line", ["timezone: Mars/Olympus", "timezone: ../../x", "enabled: false", "tz: UTC"])
def test_a_key_that_would_otherwise_be_ignored_is_refused(line):
    with pytest.raises(Unreadable) as refusal:
        read_schedule(document(f"schedule: daily at 08:00\n{line}"))
    assert refusal.value.line == 3


def test_rewriting_a_bare_cron_line_keeps_its_comment_and_gives_valid_yaml():
    doc = document("schedule: */15 * * * * # often\n\nother: x").updated({"schedule": "*/5 * * * *"})
    assert doc.to_bytes() == b"---\nschedule: '*/5 * * * *' # often\n\nother: x\n---\n"
