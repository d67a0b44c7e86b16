"""Comments, and asking a human."""

import pytest

from mustered.model.errors import Forbidden, Invalid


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
