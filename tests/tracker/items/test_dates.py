"""Every place that takes a date reads it alike."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from mustered.model.errors import Invalid
from tests.support.clone import Clone

NOW = datetime(2031, 1, 15, 3, tzinfo=UTC)
"""In New York it is still Tuesday the 14th."""


class Stopped(Clone):
    now = NOW

    @property
    def workspace(self):
        return replace(super().workspace, clock=lambda: self.now)


@pytest.fixture
def board(ws):
    ws.do("update_settings", timezone="America/New_York"), ws.new()
    return Stopped(ws.path)


def ahead(board, text):
    """The day that each door makes of it."""
    once = board.do("preview_schedule", schedule=f"once on {text} at 11pm")["words"].split()[3:6]
    return {
        board.update("WEB-1", due=text)["due"],
        board.do("create_milestone", title=f"By {len(board.do('list_milestones')['items'])}", due=text)["due"],
        board.do("set_away", handle="me", until=text)["away_until"],
        f"{datetime.strptime(' '.join(once) + 'Z', '%d %b %Y%z'):%F}",
    }


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("January 31, 2031", "2031-01-31"),
        ("31/Jan/31", "2031-01-31"),
        ("31.01.2031", "2031-01-31"),
        ("friday", "2031-01-17"),
        ("tomorrow", "2031-01-15"),
        ("in 2 weeks", "2031-01-28"),
        ("Jan 3rd", "2032-01-03"),
    ],
)
def test_a_day_ahead(board, text, day):
    assert ahead(board, text) == {day}


def test_a_day_in_the_past(board):
    for day in (12, 13, 14):
        board.now = datetime(2031, 1, day, 17, tzinfo=UTC)
        board.update("WEB-1", title=f"On the {day}th")
    board.now = NOW
    for text in ("monday", "Mon", "January 13, 2031", "13 jan", "1/13/2031", "yesterday", "1 day ago"):
        assert board.do("get_item", ref="WEB-1", at=text)["title"] == "On the 13th"
        report = board.do("get_insights", since=text, until=text)
        assert (report["since"], report["until"]) == ("2031-01-13T05:00:00Z", "2031-01-14T05:00:00Z")


def test_a_tag_or_commit_that_reads_like_a_date_is_still_a_commit(board):
    board.git("tag", "2031.01.31"), board.update("WEB-1", title="Later")
    assert board.do("get_item", ref="WEB-1", at="2031.01.31")["title"] == "An item"


def test_a_date_with_two_meanings_is_refused_everywhere(board):
    text = "01/02/2032"
    for action, arguments in (
        ("update_item", {"ref": "WEB-1", "due": text}),
        ("create_milestone", {"title": "Beta", "due": text}),
        ("set_away", {"handle": "me", "until": text}),
        ("preview_schedule", {"schedule": f"once at {text} 09:00"}),
        ("get_report", {"since": text}),
        ("list_items", {"at": text}),
    ):
        with pytest.raises(Invalid) as refusal:
            board.do(action, **arguments)
        assert "2032-01-02 or 2032-02-01" in refusal.value.hint, action


def test_files_are_read_alike_and_commands_write_what_stays_true(board):
    board.type("WEB-1", due="Friday, January 31st, 2031", created="1 Jan 2031 9:30 pm")
    board.replace("members/ana.md", "\nrole:", "\naway_until: January 31, 2031 2pm\nrole:")
    board.write("routines/launch.md", "---\nagent: dev\nschedule: once on 31 January 2031 at 9am\n---\nGo")
    board.commit()
    assert board.problems() == []
    assert (board.get("WEB-1")["due"], board.get("WEB-1")["created"]) == ("2031-01-31", "2031-01-01T21:30:00Z")
    assert board.do("get_member", handle="ana")["away_until"] == "2031-01-31 14:00"
    assert board.do("update_routine", name="launch", schedule="once tomorrow at 9")["schedule"] == (
        "once at 2031-01-15 09:00"
    )
    board.hand_edit("WEB-1", due="friday")
    assert "stays the same" in board.problems()[0]["fix"]
