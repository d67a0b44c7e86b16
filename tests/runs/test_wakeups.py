"""When agents are woken, and how they take runs from the queue."""

import pytest

from mustered.tracker.sync.leadership import NotLeader


@pytest.fixture
def ref(led):
    """An item of Dev's, with nothing queued."""
    ref = led.new("Table", skill="db")
    led.drain()
    return ref


WAKES = {
    "a person's comment": lambda ws, ref: ws.say(ref),
    "a person's edit": lambda ws, ref: ws.update(ref, description="More"),
    "a hand-made commit": lambda ws, ref: ws.hand_edit(ref, priority="high"),
    "another agent's edit": lambda ws, ref: ws.update(ref, by="lead", priority="high"),
    "a link": lambda ws, ref: ws.do("link_items", ref=ref, related=[ws.new(status="backlog")]),
    "a blocker that it finishes itself": lambda ws, ref: (
        ws.do("link_items", by="dev", ref=ref, blocked_by=[ws.new(by="dev", skill="qa")]),
        ws.tick(),
        ws.do("update_member", handle="dev", add_skills=["qa"]),
        ws.update("WEB-2", assignee="dev"),
        ws.move("WEB-2", "done", by="dev"),
    ),
    "a mention on a done item": lambda ws, ref: (ws.move(ref, "done"), ws.say(ref, "@Dev, one more thing")),
}
SILENT = {
    "its own edit": lambda ws, ref: ws.update(ref, by="dev", status="in-progress", description="Mine"),
    "its own comment": lambda ws, ref: ws.say(ref, "@dev", by="dev"),
    "another agent's comment": lambda ws, ref: ws.say(ref, "@dev look", by="lead"),
    "Backlog": lambda ws, ref: (ws.move(ref, "backlog"), ws.say(ref, "@dev")),
    "a blocked item": lambda ws, ref: (ws.do("link_items", ref=ref, blocked_by=[ws.new(assignee="ana")]), ws.say(ref)),
    "reordering": lambda ws, ref: ws.do("move_item", ref=ref, status="todo", after=ws.new(assignee="ana")),
    "a done item": lambda ws, ref: (ws.move(ref, "done"), ws.say(ref, "Thanks, `@dev` and a@dev.example")),
    "a broken file": lambda ws, ref: ws.hand_edit(ref, priority="high", labels="[a"),
    "a change of layout only": lambda ws, ref: ws.hand_edit(ref, status="To Do", assignee="@dev"),
    "work given to someone else meanwhile": lambda ws, ref: (ws.say(ref), ws.tick(), ws.update(ref, assignee="ana")),
}


@pytest.mark.parametrize("case", WAKES)
def test_what_wakes_an_agent(led, ref, case):
    WAKES[case](led, ref)
    assert led.queued() == [("dev", ref)]


@pytest.mark.parametrize("case", SILENT)
def test_what_wakes_nobody(led, ref, case):
    SILENT[case](led, ref)
    assert led.queued() == []


def test_work_that_an_agent_gives_itself_wakes_it_but_a_claim_does_not(led):
    claimed = led.new(status="backlog")
    led.tick()
    led.do("claim", by="dev", ref=claimed)
    own = led.new(by="dev", skill="db")
    assert led.queued() == [("dev", own)]


def test_a_persons_changes_gather_in_one_run_after_the_quiet_period(led, ref):
    led.do("update_settings", quiet_period=120)
    led.say(ref, "First")
    assert led.work("dev")["run"] is None
    led.wait(seconds=100)
    led.update(ref, priority="high")
    led.tick()
    led.wait(seconds=100)
    assert led.work("dev")["run"] is None
    assert "quiet period" in led.cli("why", ref).stdout
    led.wait(seconds=21)
    assert len(led.work("dev")["run"]["reasons"]) == 2


def test_start_now_skips_the_quiet_period(led, ref):
    led.do("update_settings", quiet_period=120)
    led.say(ref)
    led.tick()
    led.cli("run", "start", ref)
    assert led.work("dev")["item"]["ref"] == ref


def _blocker_of(ws, ref):
    blocker = ws.new(assignee="ana")
    ws.do("link_items", ref=ref, blocked_by=[blocker])
    return blocker


NOBODY_TYPES = {
    "an answer": lambda ws, ref: ws.say(ws.do("ask", by="dev", ref=ref, question="Which?")["ref"], "This"),
    "a closed blocker": lambda ws, ref: ws.move(_blocker_of(ws, ref), "done"),
    "a comment with --now": lambda ws, ref: ws.cli("comment", ref, "Go", "--now"),
    "a hand-made trailer": lambda ws, ref: (
        ws.hand_edit(ref, priority="high"),
        ws.git("commit", "-q", "--amend", "--no-edit", "--trailer", "start:now"),
    ),
}


@pytest.mark.parametrize("case", NOBODY_TYPES)
def test_the_quiet_period_ends_when_nobody_can_still_be_typing(led, ref, case):
    led.do("update_settings", quiet_period=120)
    led.say(ref, "A first thought\n\nStart: now")
    assert led.work("dev")["run"] is None
    NOBODY_TYPES[case](led, ref)
    assert led.work("dev")["item"]["ref"] == ref


@pytest.mark.parametrize("is_closed", [True, False])
def test_closing_the_last_task_starts_its_issue_at_once_but_who_deletes_it_may_still_be_planning(led, is_closed):
    issue = led.new()
    done, last = (led.new(parent=issue, assignee="ana") for _ in range(2))
    led.move(done, "done"), led.drain(), led.do("update_settings", quiet_period=120)
    led.move(last, "done") if is_closed else led.do("delete_item", ref=last)
    assert (led.queued(), bool(led.work("pm")["run"])) == ([("pm", issue)], is_closed)


def test_another_agents_changes_go_out_when_its_run_ends(led):
    issue = led.new()
    led.work("pm")
    task = led.new(by="pm", parent=issue, skill="db")
    led.move(issue, "in-progress", by="pm")
    assert led.work("dev")["run"] is None
    assert led.do("end_run", by="pm", reply="Planned")["status"] == "completed"
    assert led.work("dev")["item"]["ref"] == task


def test_an_agent_has_one_run_at_a_time_oldest_first_and_a_lost_reply_is_repeated(led):
    first, second = led.new(skill="db"), led.new(skill="db")
    run = led.work("dev", session="a")["run"]
    assert (run["ref"], led.work("dev", session="a")["run"], led.work("dev", session="b")["run"]) == (first, run, None)
    led.move(first, "review", by="dev")
    assert led.git("log", "-1", "--format=%(trailers:key=Run,valueonly)") == run["id"]
    assert led.work("dev", session="b")["item"]["ref"] == second


def test_a_change_during_a_run_gets_one_more_run_that_is_told_what_is_new(led, ref):
    led.say(ref, "Early remark")
    assert "Early remark" in led.work("dev")["briefing"]
    led.update(ref, description="Use an index")
    led.tick()
    led.do("end_run", by="dev", reply="Half done")
    briefing = led.work("dev")["briefing"]
    assert ("+Use an index" in briefing, "Half done" in briefing, "(new)" in briefing) == (True, True, False)


def test_a_run_that_is_never_ended_expires(led):
    led.new(skill="db")
    second = led.new(skill="db")
    led.work("dev")
    led.wait(minutes=46)
    assert led.work("dev")["item"]["ref"] == second


def test_a_commit_that_would_wake_agents_on_many_items_waits_for_a_person(led):
    refs = [led.new(skill="db") for _ in range(26)]
    led.drain()
    for ref in refs:
        led.type(ref, priority="low")
    led.commit()
    assert led.queued() == []
    assert "26 items" in led.do("get_inbox")["notices"][0]["text"]
    led.cli("run", "start", "--held")
    assert len(led.queued()) == 26


def test_a_mentioned_person_gets_a_notice(led, ref):
    led.say(ref, "@ana is this right?", by="dev")
    led.tick()
    assert [(n["kind"], n["ref"]) for n in led.do("get_inbox")["notices"]] == [("mention", ref)]


def test_only_the_leader_runs_the_daemon_and_a_new_one_queues_each_ready_item_once(led, ref, tmp_path):
    led.new(status="backlog", skill="qa")
    other = led.clone(tmp_path / "other")
    with pytest.raises(NotLeader):
        other.tick()
    other.tick(take_over=True)
    assert other.queued() == [("dev", ref)]
    led.git("pull", "-q", str(other.path))
    with pytest.raises(NotLeader):
        led.tick()


def test_an_idle_pass_makes_no_commit_and_queues_nothing(led, ref):
    head = led.head
    led.wait(days=7)
    assert (led.queued(), led.head) == ([], head)


@pytest.mark.parametrize(
    ("prepare", "reason", "fix"),
    [
        (lambda ws, ref: ws.move(ref, "backlog"), "in Backlog", "mustered move WEB-1 todo"),
        (lambda ws, ref: ws.do("ask", by="dev", ref=ref, question="?"), "for ana to answer", "mustered comment WEB-2"),
        (lambda ws, ref: ws.do("link_items", ref=ref, blocked_by=[ws.new()]), "blocked by WEB-2", "finish WEB-2"),
        (lambda ws, ref: ws.update(ref, skill="ml", assignee="none"), "needs ml", "member edit HANDLE --skill ml"),
        (lambda ws, ref: ws.new(parent=ref), "its task WEB-2 is open", "mustered why WEB-2"),
        (lambda ws, ref: ws.hand_edit(ref, labels="["), "cannot be read", "mustered check"),
        (lambda ws, ref: ws.say(ref), "no server has seen", "mustered serve"),
        (lambda ws, ref: (ws.say(ref), ws.tick()), "is not connected", "mustered key create dev"),
        (lambda ws, ref: (ws.say(ref), ws.work("dev")), "dev is working on it", ""),
        (lambda ws, ref: None, "nothing has changed", "mustered run start WEB-1"),
        (lambda ws, ref: ws.update(ref, assignee="ana"), "nothing is in the way", "ana works on it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_why_says_what_holds_an_item_and_what_would_move_it(led, ref, prepare, reason, fix):
    prepare(led, ref)
    first = led.do("why", ref=ref)["reasons"][0]
    assert reason in first["text"]
    assert fix in (first["fix"] or "")


def test_a_run_ends_when_someone_else_takes_its_item(led):
    first, second = led.new(skill="db"), led.new(skill="db")
    led.work("dev")
    led.update(first, assignee="ana")
    assert led.work("dev")["item"]["ref"] == second


@pytest.mark.parametrize("seen_first", [True, False])
@pytest.mark.parametrize(
    ("skill", "agent", "change"),
    [("db", "dev", {"status": "review"}), ("product", "pm", {"status": "done"}), ("db", "dev", {"assignee": "ana"})],
)
def test_a_persons_change_reaches_the_agent_whose_run_then_moves_the_item_on(led, skill, agent, change, seen_first):
    ref = led.new(skill=skill)
    led.work(agent), led.update(ref, add_labels=["blue-logo"])
    if seen_first:
        led.tick()
    led.update(ref, by=agent, **change), led.do("end_run", by=agent)
    briefing = led.work(agent)["briefing"]
    assert ("labels: none → blue-logo" in briefing, "without seeing it" in briefing) == (True, True)
    led.do("end_run", by=agent)
    assert (agent, ref) not in led.queued()


def test_another_agents_edit_during_a_run_is_dropped_once_the_item_has_moved_on(led):
    ref = led.new(skill="db")
    led.work("dev"), led.update(ref, by="qa", priority="high"), led.tick(), led.move(ref, "review", by="dev")
    assert led.queued() == [("lead", ref)]


def test_a_mention_waits_out_a_block(led):
    ref, blocker = led.new(assignee="ana"), led.new(assignee="ana")
    led.say(ref, "@qa please look"), led.tick(), led.do("link_items", ref=ref, blocked_by=[blocker])
    assert led.work("qa")["run"] is None
    led.move(blocker, "done")
    assert "please look" in led.work("qa")["briefing"]


def test_a_mention_on_a_blocked_item_waits_until_it_is_free(led):
    blocker = led.new(assignee="ana")
    ref = led.new(assignee="ana", blocked_by=[blocker])
    led.say(ref, "@qa please look")
    assert not led.work("qa")["run"]
    led.move(blocker, "done")
    assert "please look" in led.work("qa")["briefing"]
