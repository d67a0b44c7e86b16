"""Code review and the definition of done."""

import pytest

from mustered.model.errors import Forbidden, Refused


@pytest.fixture
def task(led):
    return led.new("Build", parent=led.new("Feature"), skill="backend")


def holder(item):
    return item["assignee"], item["handed_off_by"]


def test_review_hands_a_task_to_the_least_busy_reviewer_who_did_not_write_it(led, task):
    led.do("update_member", handle="dev", add_skills=["review"])
    led.add("bo", "review")
    led.new(assignee="bo")
    assert holder(led.move(task, "review", by="dev")) == ("lead", "dev")


def test_moved_back_it_returns_to_its_author_and_can_go_round_again(led, task):
    led.move(task, "review", by="dev")
    assert holder(led.move(task, "in-progress", by="lead")) == ("dev", None)
    assert led.subject == f"{task}: move to In progress, return to dev"
    assert holder(led.move(task, "review", by="dev")) == ("lead", "dev")


def test_the_reviewer_approves_by_moving_it_to_done_and_it_stays_its_authors(led, task):
    led.move(task, "review", by="dev")
    item = led.move(task, "done", by="lead")
    assert (item["state"], item["assignee"]) == ("done", "dev")


def test_hand_off_and_return_work_by_hand_too(led, task):
    led.hand_edit(task, status="Review")
    led.tick()
    assert holder(led.get(task)) == ("lead", "dev")
    led.hand_edit(task, status="doing")
    led.tick()
    assert holder(led.get(task)) == ("dev", None)


def test_a_reviewer_or_next_assignee_that_someone_chose_stands(led, task):
    assert holder(led.update(task, status="review", assignee="ana")) == ("ana", "dev")
    assert holder(led.update(task, status="todo", assignee="qa")) == ("qa", None)
    led.tick()
    led.hand_edit(task, status="review", assignee="pm")
    led.tick()
    assert holder(led.get(task)) == ("pm", "qa")


def test_with_no_other_reviewer_it_needs_review_until_there_is_one(led):
    ref = led.new(skill="architecture")
    item = led.move(ref, "review", by="lead")
    assert (*holder(item), item["needs"]) == (None, "lead", "review")
    assert led.say(ref, by="lead")["assignee"] is None
    led.add("bo", "review")
    assert holder(led.get(ref)) == ("bo", "lead")


def test_an_issue_with_tasks_is_not_handed_off(led, task):
    assert holder(led.move("WEB-1", "review")) == ("pm", None)


def test_a_second_hand_off_column_takes_it_on_and_remembers_the_author(led, task):
    led.do("add_column", name="Testing", handoff="qa")
    led.move(task, "review", by="dev")
    assert holder(led.move(task, "testing", by="lead")) == ("qa", "dev")
    assert holder(led.move(task, "in-progress", by="qa")) == ("dev", None)


def test_an_agent_cannot_approve_its_own_work_by_any_route(led, task):
    with pytest.raises(Forbidden, match="without a review"):
        led.move(task, "done", by="dev")
    with pytest.raises(Forbidden):
        led.update(task, by="dev", status="done", skill="qa", assignee="qa")
    led.move(task, "review", by="dev")
    for change in ({"status": "done"}, {"assignee": "dev"}):
        with pytest.raises(Forbidden, match="cannot review it"):
            led.update(task, by="dev", **change)
    led.update(task, by="dev", status="in-progress", assignee="qa")
    led.move(task, "review", by="dev")
    with pytest.raises(Forbidden, match="takes the skill review"):
        led.move(task, "done", by="dev")


@pytest.mark.parametrize(("skill", "agent"), [("qa", "qa"), ("architecture", "lead"), (None, "pm")])
def test_work_that_is_not_building_is_closed_by_whoever_did_it(ws, skill, agent):
    assert ws.move(ws.new(skill=skill), "done", by=agent)["state"] == "done"


def test_an_agent_cannot_close_an_issue_with_open_tasks_but_a_person_can(led, task):
    with pytest.raises(Refused, match=f"open tasks: {task}"):
        led.move("WEB-1", "done", by="pm")
    assert led.move("WEB-1", "done")["state"] == "done"


def test_the_last_task_closing_wakes_the_issues_owner_for_the_definition_of_done_check(led, task):
    second = led.new(parent="WEB-1", skill="qa")
    led.drain()
    led.move(task, "done")
    assert led.queued() == []
    led.move(second, "done", by="qa")
    work = led.work("pm")
    assert (work["item"]["ref"], [r["why"] for r in work["run"]["reasons"]]) == ("WEB-1", ["definition_of_done"])
    assert "acceptance criteria" in work["run"]["reasons"][0]["text"]
    assert led.move("WEB-1", "done", by="pm")["state"] == "done"


def test_no_side_door_lets_an_agent_close_unreviewed_work(led, task):
    with pytest.raises(Forbidden):
        led.new(by="dev", parent="WEB-1", status="done")
    for agent in ("qa", "lead"):
        with pytest.raises(Forbidden, match="without a review"):
            led.move(task, "done", by=agent)
    led.update(task, assignee="lead")
    with pytest.raises(Forbidden, match="out of review"):
        led.update(task, by="lead", skill="none")
    led.move(task, "review", by="lead")
    assert led.say(task, by="qa")["assignee"] is None


def test_an_issues_owner_can_call_a_task_off(led, task):
    assert led.move(task, "done", by="pm")["state"] == "done"


def test_an_item_filed_in_review_stays_with_the_chosen_reviewer(led):
    assert holder(led.get(led.new(status="review", assignee="lead"))) == ("lead", "ana")


def test_moving_the_last_open_task_out_wakes_the_issues_owner(led, task):
    led.new(parent="WEB-1", status="done"), led.drain()
    led.update(task, parent="none")
    assert ("pm", "WEB-1") in led.queued()
