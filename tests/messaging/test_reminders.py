"""Work that waits on people: reminders, escalation and being away."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mustered.model.dates import end_of
from mustered.model.errors import Forbidden, Invalid, Refused
from mustered.model.members import Member, Role
from mustered.rules.absence import stand_in
from mustered.runs.tools import toolbox
from mustered.store.session import DAEMON, Session
from mustered.store.state import runs
from tests.support.chat import connect

LATER = (datetime.now(UTC) + timedelta(days=5)).date().isoformat()


def ask(ws, to=None):
    return ws.do("ask", by="dev", ref=ws.new(by="bo", assignee="dev"), question="Which?", to=to)["ref"]


def test_an_unanswered_question_reminds_then_escalates_and_whoever_hears_can_answer(led, phone, telegram):
    ref, answered = ask(led), ask(led)
    phone.deliver(), led.say(answered, by="bo")

    def after(**duration):
        led.wait(**duration), led.chore("messaging.reminders")
        before = len(telegram.sent)
        phone.deliver()
        return [(message["chat"]["id"], message["text"].partition("\n")[0]) for message in telegram.sent[before:]]

    assert after(hours=3, minutes=59) == []
    assert after(minutes=1) == [(2, "WEB-2: dev has waited 4 hours for your answer: Which?")]
    assert after(hours=19) == []
    assert after(hours=1) == [(1, "WEB-2: bo has not answered in 24 hours: Which?")]
    assert (after(days=3), len(led.do("get_inbox", by="bo")["notices"])) == ([], 1)
    assert phone.say(1, "That one", reply_to=telegram.sent[-1]) == [f"Answered {ref}."]
    assert led.do("get_inbox", by="bo")["notices"] == []


def test_a_questions_clock_starts_again_with_its_next_holder_and_a_lone_owner_is_told_once_more(led):
    led.add("bo")
    ref = ask(led)
    led.tick(), led.wait(hours=23), led.update(ref, assignee="ana"), led.tick(), led.wait(hours=23)
    assert (led.chore("messaging.reminders"), led.alerts()) == (3600, [])
    led.wait(hours=1), led.chore("messaging.reminders")
    assert led.alerts() == ["ana has not answered in 24 hours: Which?"]


def test_away_diverts_routing_questions_and_alerts_along_the_chain_and_ends_by_itself(led, phone):
    led.add("cy"), led.do("update_member", handle="bo", add_skills=["legal"]), phone.link("cy", 3)
    held, before = led.new(skill="legal"), ask(led)
    led.cli("member", "away", "--as", "bo", "--until", LATER, "--delegate", "@ana")
    assert [led.get(ref)["assignee"] for ref in (held, before)] == ["bo", "ana"]
    phone.deliver()
    led.replace("members/ana.md", "\nrole:", f"\naway_until: {LATER} 09:00\ndelegate: Cy\nrole:"), led.commit()
    assert phone.news(3)[0].startswith(f"{before}: dev asks: Which?")
    assert [led.get(ref)["assignee"] for ref in (ask(led), ask(led, to="ana"), led.new(skill="legal"))] == ["cy"] * 3
    phone.deliver()
    told = len(phone.telegram.texts(2))
    led.say(held, "@bo look", by="dev")
    assert phone.news(3) == ["WEB-1: For bo, who is away: dev commented: @bo look"]
    assert (len(phone.telegram.texts(2)), led.do("get_inbox", by="bo")["notices"][0]["kind"]) == (told, "mention")

    led.wait(days=7), led.chore("messaging.reminders")
    assert [led.do("get_member", handle=handle)["away_until"] for handle in ("ana", "bo")] == [None, None]
    assert "delegate" not in (led.path / "members/bo.md").read_text()
    assert [led.get(ref)["assignee"] for ref in (before, led.new(skill="legal"))] == ["cy", "bo"]
    assert [line for line in led.story() if " bo is " in line] == [
        f"bo: bo is away until {LATER}, and ana stands in",
        "mustered: bo is back",
    ]


def test_with_no_delegate_a_present_colleague_gets_the_work_and_an_owner_the_questions_and_alerts(led):
    led.add("bo", "legal", role="admin"), led.add("cy", "legal", "tax"), led.new(assignee="bo")
    led.do("set_away", handle="cy", until=LATER)
    routed = (led.new(skill="legal"), led.new(skill="tax"), ask(led, to="cy"))
    assert [led.get(ref)["assignee"] for ref in routed] == ["bo", "cy", "ana"]
    led.do("set_away", handle="me", until=LATER, delegate="cy")
    assert led.get(routed[2])["assignee"] == "bo"
    led.tick(), led.wait(hours=24), led.chore("messaging.reminders")
    assert led.alerts("bo") == ["For ana, who is away: bo has not answered in 24 hours: Which?"]
    assert led.json("member", "back")["away_until"] is None


def test_a_bad_absence_is_refused_or_a_problem(ws):
    ws.add("bo")
    for error, arguments in (
        (Invalid, {"until": "soon"}),
        (Invalid, {"until": "2020-01-01"}),
        (Invalid, {"until": "9999-12-31"}),
        (Refused, {"delegate": "ana"}),
        (Refused, {"delegate": "dev"}),
        (Refused, {"handle": "dev"}),
        (Forbidden, {"by": "bo"}),
    ):
        with pytest.raises(error):
            ws.do("set_away", **{"handle": "ana", "until": LATER} | arguments)
    ws.replace("members/bo.md", "\nrole:", "\naway_until: Friday\nrole:"), ws.commit()
    ws.replace("members/ana.md", "\nrole:", "\ndelegate: bob\nrole:"), ws.commit()
    assert [problem["message"] for problem in ws.problems()] == [
        *("the delegate bob is not a person on the team", "“Friday” is not a date")
    ]


def test_an_absence_lasts_through_its_last_day_in_the_workspaces_zone():
    assert end_of("2027-03-14", "America/New_York") == datetime(2027, 3, 15, 4, tzinfo=UTC)
    assert end_of("2027-03-14 09:00", "Asia/Kolkata") == datetime(2027, 3, 14, 3, 30, tzinfo=UTC)
    assert end_of("2027-03-14T09:00Z", "Asia/Kolkata") == datetime(2027, 3, 14, 9, tzinfo=UTC)


@given(st.lists(st.tuples(st.booleans(), st.sampled_from("012345")), min_size=1, max_size=5))
def test_any_chain_of_delegates_ends_at_someone_present_or_at_nobody(team):
    members = {
        str(n): Member(str(n), "", "", Role.MEMBER, away_until=LATER if away else None, delegate=delegate)
        for n, (away, delegate) in enumerate(team)
    }
    view = SimpleNamespace(members=members)
    for member in members.values():
        found, delegate = stand_in(view, member), members.get(member.delegate)
        assert found == (member if not member.is_away else delegate and stand_in(view, delegate))
        assert not (found and found.is_away)


def test_nobody_is_marked_away_without_hearing_of_it_whoever_the_commit_names(led, phone):
    led.replace("members/ana.md", "\nrole:", f"\naway_until: {LATER}\ndelegate: bo\nrole:"), led.commit()
    led.chore("messaging.reminders"), led.chore("messaging.reminders")
    told = f"You are marked as away until {LATER}, so your questions and alerts go to bo."
    assert (phone.news(1), led.alerts(), led.alerts("bo")) == ([told], [told], [])
    (
        led.add("cy"),
        led.do("set_away", by="bo", handle="me", until=LATER, delegate="cy"),
        led.chore("messaging.reminders"),
    )
    assert phone.news(1) == [told.replace("to bo", "to cy")]


def test_a_call_in_a_chat_waits_for_its_writer_even_while_they_are_away(led, phone):
    connect(led), led.do("set_away", handle="me", until=LATER, delegate="bo"), led.do("send_message", text="Mail it")
    run_id = led.work("pm")["run"]["id"]
    with Session.open(led.workspace, DAEMON) as session:
        toolbox._is_allowed(session, runs.get(session.state, run_id), "mail__send", "{}")
    assert (["mail__send" in text for text in phone.news(1)], phone.telegram.texts(2)) == ([True], [])
    assert led.do("list_approvals", by="bo")["items"] == []
