"""What a person is told, in the inbox and on their phone."""

import pytest

from mustered.model.errors import MusteredError, Unauthenticated
from mustered.runs.tools import toolbox
from mustered.store.session import DAEMON, Session
from mustered.store.state import credentials, runs
from tests.support import routines
from tests.support.chat import connect
from tests.support.notices import standing


def inbox(ws, by=None):
    return [(n["kind"], n["ref"], n["text"]) for n in ws.do("get_inbox", by=by)["notices"][::-1]]


def test_work_that_someone_else_gave_you_is_told_whichever_door_it_came_by(led, phone):
    led.do("update_member", handle="bo", add_skills=["legal"])
    led.new("Mine", by="bo", assignee="bo"), led.new("From an agent", by="pm", assignee="bo")
    by_hand, own = led.new("By hand", status="backlog"), led.new("Taken", status="backlog")
    led.hand_edit(by_hand, status="todo", skill="legal", assignee=""), led.tick()
    led.hand_edit(own, author="Bo <bo@example.com>", status="todo", skill="legal", assignee=""), led.tick()
    assert led.get(own)["assignee"] == "bo"
    assert inbox(led, "bo") == [
        ("assignment", "WEB-2", "pm assigned you “From an agent”"),
        ("assignment", "WEB-3", "ana assigned you “By hand”"),
    ]
    assert phone.news(2) == ["WEB-2: pm assigned you “From an agent”", "WEB-3: ana assigned you “By hand”"]
    led.update(by_hand, priority="high"), led.move(by_hand, "in-progress")
    assert (phone.news(2), phone.news(1), len(inbox(led, "bo"))) == ([], [], 2)
    led.move(by_hand, "done"), led.update("WEB-2", assignee="dev"), led.tick()
    assert inbox(led, "bo") == []


def test_a_task_that_needs_a_reviewer_reaches_a_person(led, phone):
    led.do("update_member", handle="lead", remove_skills=["review"])
    ref = led.new("Add login", assignee="dev", skill="backend")
    led.move(ref, "review", by="dev")
    assert phone.news(1) == ["WEB-1: “Add login” needs a reviewer, and nobody else has the skill review"]
    assert [kind for kind, _, _ in inbox(led)] == ["review"]
    led.do("update_member", handle="bo", add_skills=["review"])
    assert phone.news(2) == ["WEB-1: dev's “Add login” waits for your review"]
    assert (inbox(led), [kind for kind, _, _ in inbox(led, "bo")]) == ([], ["review"])


def test_stalled_work_mentions_and_problems_reach_the_phone_and_a_question_is_in_the_inbox_once(led, phone):
    led.do("connect_agent", handle="dev", runtime="mcp")
    ref = led.new(assignee="dev")
    led.tick(), led.wait(minutes=3), led.tick(), led.wait(minutes=95)
    assert phone.news(1) == ["WEB-1: dev has not asked for its work on WEB-1 for 90 minutes."]
    led.say(ref, "@bo look", by="dev"), led.do("ask", by="dev", ref=ref, question="Which?", to="bo")
    led.write("members/cy.md", "---\nrole: boss\n---\n"), led.commit(author="Bo <bo@example.com>")
    assert [text[:30] for text in sorted(phone.news(2))] == [
        *("WEB-1: dev commented: @bo look", "WEB-2: dev asks: Which?\n\nReply", "members/cy.md:2: “boss” is not")
    ]
    assert ([kind for kind, _, _ in inbox(led, "bo")], led.refs(assignee="bo")) == (["mention", "problem"], ["WEB-2"])


def test_an_approval_and_a_brake_reach_the_phone_and_only_the_brake_is_a_notice_in_the_inbox(led, phone):
    led.do("set_limits", limits=["daily_runs=1"])
    first, _ = led.new(assignee="dev"), led.new(assignee="qa")
    run_id = led.work("dev")["run"]["id"]
    assert led.work("qa")["run"] is None
    Session.run(led.workspace, DAEMON, lambda s: toolbox._is_allowed(s, runs.get(s.state, run_id), "deploy", "{}"))
    brake, approval = phone.news(1)
    assert (
        approval == f"{first}: dev asks to call deploy for {first}, in the run {run_id}, and waits for your decision."
    )
    assert (brake.startswith("Runs are waiting"), inbox(led)) == (True, [("alert", None, brake)])


def test_a_bulk_change_is_one_notice_and_a_stream_of_changes_is_gathered(led, phone):
    for n in range(30):
        led.write(f"boards/WEB/items/task-{n}.md", f"---\ntitle: Task {n}\nassignee: bo\n---\n")
        led.write(f"boards/WEB/items/old-{n}.md", f"---\ntitle: Old {n}\nassignee: bo\nhold: imported\n---\n")
    led.commit()
    assert (phone.news(2), len(inbox(led, "bo"))) == (["30 items were assigned to you"], 1)

    for n in range(16):
        led.say("WEB-1", f"@bo {n}"), phone.deliver()
    led.do("ask", by="dev", ref="WEB-1", question="Urgent?", to="bo")
    assert (len(phone.news(2)), len(phone.telegram.texts(2))) == (1, 11)
    led.wait(minutes=10)
    (summary,) = phone.news(2)
    assert summary.startswith("7 new notices:\n• WEB-1: ana commented: @bo 9\n")

    for batch in range(5):
        for n in range(8):
            led.write(f"boards/WEB/items/q-{batch}-{n}.md", "---\ntitle: Why?\ntype: question\nassignee: bo\n---\n")
        led.commit(), phone.deliver()
    assert len(phone.telegram.texts(2)) == 11 + 20


def test_a_sync_that_keeps_failing_alerts_once_an_outage_and_a_blip_never(team):
    ana, remote = team.ana, team.remote.path

    def outage(tries):
        remote.rename(remote.with_suffix(".gone"))
        for _ in range(tries):
            with pytest.raises(MusteredError):
                ana.do("sync")
            ana.tick(), ana.wait(minutes=3), ana.tick()
        ana.wait(hours=8), ana.tick()
        remote.with_suffix(".gone").rename(remote)
        told = ana.alerts()
        ana.do("sync")
        assert standing(ana) == []
        return [text.startswith("The board is not syncing: ") for text in told]

    assert [outage(2), outage(5), outage(3)] == [[], [True], [True]]


@pytest.mark.parametrize("who", ["ana", "bo"])
def test_a_removal_revokes_keys_though_the_file_is_back_before_the_next_pass(team, who):
    """Ana's clone leads, and Bo's does not."""
    ws = getattr(team, who)

    def works(key):
        def check(session):
            return credentials.authenticate(session.state, credentials.Kind.KEY, key, session.now)

        try:
            return bool(Session.run(ws.workspace, DAEMON, check))
        except Unauthenticated:
            return False

    def daemon_pass():
        ws.cli("tick", code=who == "bo")

    removed, renamed = (ws.do("create_key", handle=handle)["key"] for handle in ("dev", "qa"))
    daemon_pass()
    ws.git("rm", "-q", "members/dev.md"), ws.commit(), ws.git("revert", "--no-edit", "HEAD")
    ws.git("mv", "members/qa.md", "members/tester.md"), ws.commit()
    daemon_pass()
    assert (works(removed), works(renamed)) == (False, True)


def test_a_sentrys_news_reaches_the_inbox_and_the_phone(led, phone):
    connect(led, "dev"), routines.add(led, "watch", sentry=True)
    for line in ("up", "up", "down"):
        routines.fire(led, f"SENTRY: {line}", "watch")
    assert phone.news(1) == led.alerts() == ["The sentry watch saw a change: down (before: up)"]


def test_a_brake_that_was_told_already_writes_nothing_that_would_wake_the_daemon(led):
    led.do("set_limits", limits=["daily_runs=1"]), led.new(), led.new(), led.work("pm"), led.do("end_run", by="pm")
    assert (led.work("pm")["run"], len(led.alerts())) == (None, 1)
    with Session.open(led.workspace, DAEMON) as session:
        before = session.state.execute("PRAGMA data_version").fetchone()[0]
        assert led.do("wait_for_work", by="pm")["run"] is None
        assert session.state.execute("PRAGMA data_version").fetchone()[0] == before
