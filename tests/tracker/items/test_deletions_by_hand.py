"""A commit by hand deletes only what it names, and otherwise ends where the action would."""

import pytest


def test_the_tasks_of_an_issue_that_was_deleted_by_hand_stay_in_its_milestone(led):
    led.do("create_milestone", title="Beta")
    issue = led.new(milestone="beta")
    task = led.new(parent=issue)
    led.file(issue).unlink(), led.commit(), led.tick()
    assert [led.get(task)[key] for key in ("type", "parent", "milestone")] == ["issue", None, "beta"]


def test_deleting_the_files_of_an_issue_and_its_tasks_is_the_same_as_the_action(led, tmp_path):
    issue = led.new()
    task, waiting = led.new(parent=issue), led.new(assignee="dev", blocked_by=[issue])
    led.say(task), led.tick()
    twin = led.clone(tmp_path / "twin")
    twin.do("delete_item", ref=issue)
    led.file(issue).unlink(), led.file(task).unlink(), led.commit()
    assert led.queued() == [("dev", waiting)]
    assert led.git("rev-parse", "HEAD:boards") == twin.git("rev-parse", "HEAD:boards")


@pytest.mark.parametrize("way", ["git revert", "undo"])
def test_taking_back_a_deletion_by_hand_brings_back_its_comments_tasks_and_links(led, way):
    issue = led.new()
    task, waiting = led.new(parent=issue), led.new(blocked_by=[issue])
    led.say(issue, "Keep me, @qa"), led.drain(), led.file(issue).unlink()
    deletion = led.commit()
    led.tick()
    led.git("revert", "--no-edit", deletion) if way == "git revert" else led.do("undo", commit=deletion)
    assert ("qa", issue) not in led.queued()
    assert [comment["body"] for comment in led.get(issue)["comments"]] == ["Keep me, @qa"]
    assert (led.get(task)["parent"], led.get(task)["type"], led.get(waiting)["waiting_on"]) == (issue, "task", [issue])
    assert (list(led.path.glob("boards/**/*.deleted")), led.problems(), led.tick().did) == ([], [], [])


def test_a_parent_that_is_typed_or_taken_out_changes_the_type_as_the_action_does(led):
    issue, ref = led.new(), led.new()
    led.tick()
    for parent, kind in ((led.get(issue)["name"], "task"), ("", "issue")):
        led.hand_edit(ref, parent=parent), led.tick()
        assert led.get(ref)["type"] == kind
