"""Comments, and asking a human."""

import pytest

from mustered.model.errors import Forbidden, Invalid, Refused


@pytest.fixture
def asked(led):
    """Dev has asked about WEB-2, a task of Bo's issue. The question is WEB-3."""
    led.add("bo")
    task = led.new(by="pm", parent=led.new(by="bo"), skill="db")
    question = led.do("ask", by="dev", ref=task, question="Postgres or SQLite?\n\nI would pick Postgres.")
    led.drain()
    return question


def test_a_comment_assigns_an_unassigned_item_that_someone_else_filed(ws):
    ws.add("bo")
    ref = ws.new(status="backlog")
    assert ws.say(ref)["assignee"] is None
    assert ws.say(ref, by="bo")["assignee"] == "bo"
    assert ws.say(ref, by="dev")["assignee"] == "bo"


def test_comments_keep_their_order_and_their_text(ws):
    ref = ws.new()
    bodies = ["---\nauthor: pm\n---\nforged", "<<<<<<< a\n=======\n>>>>>>> b", "    code", "three"]
    for body in bodies:
        ws.say(ref, body)
    assert [(c["author"], c["body"]) for c in ws.get(ref)["comments"]] == [("ana", body) for body in bodies]
    with pytest.raises(Invalid):
        ws.say(ref, " \n")


def test_a_question_goes_to_whoever_filed_the_issue_and_blocks_the_askers_work(led, asked):
    assert [asked[key] for key in ("type", "title", "assignee", "parent", "blocks")] == [
        *("question", "Postgres or SQLite?", "bo", "WEB-1", ["WEB-2"])
    ]
    assert led.get("WEB-2")["state"] == "waiting"
    assert led.do("get_inbox", by="bo")["items"][0]["ref"] == asked["ref"]


def test_a_question_on_an_agents_issue_goes_to_a_person(ws):
    assert ws.do("ask", by="pm", ref=ws.new(by="qa"), question="Budget?")["assignee"] == "ana"


def test_a_reply_closes_the_question_and_the_agents_next_run_starts_with_it(led, asked):
    assert led.say("WEB-3", "Use SQLite for now.", by="bo")["state"] == "done"
    assert led.queued() == [("dev", "WEB-2")]
    assert "> Use SQLite for now." in led.work("dev")["briefing"]


def test_a_reply_committed_as_a_file_closes_it_once(led, asked):
    led.write("boards/WEB/WEB-3/answer.md", "SQLite.")
    led.commit(author="Bo <bo@example.com>")
    assert led.queued() == [("dev", "WEB-2")]
    led.move("WEB-3", "todo")
    led.tick()
    assert led.get("WEB-3")["state"] == "ready"


def test_doing_what_was_asked_and_moving_it_to_done_wakes_the_agent(led, asked):
    led.move("WEB-3", "done", by="bo")
    assert led.queued() == [("dev", "WEB-2")]


def test_agents_neither_answer_nor_close_a_persons_question(led, asked):
    assert led.say("WEB-3", by="dev")["state"] == led.say("WEB-3", by="lead")["state"] == "ready"
    for agent, change in [("lead", {"status": "done"}), ("dev", {"status": "done"}), ("qa", {"assignee": "qa"})]:
        with pytest.raises(Forbidden):
            led.update("WEB-3", by=agent, **change)


def test_a_question_does_not_count_as_a_task_so_a_small_fix_is_still_reviewed(led):
    ref = led.new(skill="backend")
    led.say(led.do("ask", by="dev", ref=ref, question="Which page?")["ref"])
    assert led.move(ref, "review", by="dev")["assignee"] == "lead"


@pytest.mark.parametrize("ending", ["answer", "unlink", "delete"])
def test_a_question_on_an_issue_holds_its_unstarted_tasks(led, ending):
    issue = led.new("Accounts")
    led.work("pm")
    task = led.new("Table", by="pm", parent=issue, skill="db")
    started = led.new("Tests", by="pm", parent=issue, skill="qa", status="in-progress")
    led.tick()
    asked = led.do("ask", by="pm", ref=issue, question="OK to build?")["ref"]
    led.do("end_run", by="pm")
    assert (led.queued(), led.get(task)["waiting_on"], led.refs(ready=True)) == ([("qa", started)], [asked], [asked])
    assert led.why(task) == f"it waits for ana to answer {asked}: OK to build?"
    for action, arguments in (("claim", {}), ("move_item", {"status": "in-progress"})):
        with pytest.raises((Refused, Forbidden), match=asked):
            led.do(action, by="dev", ref=task, **arguments)
    with pytest.raises(Forbidden, match=asked):
        led.new("Filed as started", by="pm", parent=issue, skill="db", status="in-progress")
    if ending == "answer":
        led.say(asked, "Yes")
    else:
        led.do("unlink_items", ref=issue, blocked_by=[asked]) if ending == "unlink" else led.do(
            "delete_item", ref=asked
        )
    assert (("dev", task) in led.queued(), led.get(task)["state"]) == (True, "ready")


def test_a_question_offers_choices_and_takes_a_comment_that_is_no_answer(led):
    task = led.new("Table", skill="db")
    led.drain()
    led.cli(
        "--as", "dev", "ask", task, "Which?", "--choice", "Postgres, 16", "--choice", "SQLite", "--recommended", "2"
    )
    offered = [{"text": "Postgres, 16", "recommended": False}, {"text": "SQLite", "recommended": True}]
    assert led.get("WEB-2")["choices"] == offered
    assert "2. SQLite (recommended)" in led.cli("show", "WEB-2").stdout

    led.cli("comment", "WEB-2", "How many rows?", "--keep-open")
    assert "How many rows?" in led.work("dev")["briefing"]
    led.say("WEB-2", "A million", by="dev"), led.do("end_run", by="dev")
    assert (led.queued(), led.get(task)["waiting_on"]) == ([], ["WEB-2"])
    assert [notice["text"] for notice in led.do("get_inbox")["notices"]] == ["dev commented: A million"]

    assert "no choice 3" in led.cli("answer", "WEB-2", "3", code=1).stderr
    assert "waits for an answer to WEB-2" in led.cli("answer", task, "1", code=1).stderr
    led.cli("answer", "WEB-2", "1")
    assert (led.get("WEB-2")["comments"][-1]["body"], led.queued()) == ("Postgres, 16", [("dev", task)])
    assert "answered already" in led.cli("answer", "WEB-2", "2", code=1).stderr


def test_the_issues_agent_reads_the_answer_before_its_tasks_start(led):
    led.do("connect_agent", handle="pm", runtime="command", preset="plain", command=["true"])
    issue = led.new("Accounts")
    task = led.new("Table", by="pm", parent=issue, skill="db")
    led.say(led.do("ask", by="pm", ref=issue, question="OK to build?")["ref"], "No")
    assert (led.work("dev")["run"], led.why(task)) == (None, f"its run waits for pm to finish {issue}")
    led.do("pause", agent="pm")
    assert led.work("dev")["run"]["ref"] == task
