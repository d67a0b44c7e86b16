"""Members, roles and keys."""

import pytest

from mustered.model.errors import Forbidden, Refused, Unauthenticated
from mustered.rules.permissions import Permission
from tests.support.features import ACTIONS


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_removed_members_open_work_is_routed_again_and_their_history_stays_theirs(led, by_hand):
    led.add("bo", "db")
    open_item, done = led.new(skill="db", assignee="dev"), led.new(assignee="dev", status="done")
    led.say(open_item, "Halfway", by="dev")
    if by_hand:
        led.git("rm", "-q", "members/dev.md")
        led.commit()
        led.tick()
    else:
        led.do("remove_member", handle="dev")
    assert (led.get(open_item)["assignee"], led.get(done)["assignee"]) == ("bo", "dev")
    assert led.get(open_item)["comments"][0]["author"] == "dev"
    assert led.story(by="agents") == led.story(by="dev") == ["dev: WEB-1 commented: Halfway"]
    assert led.problems() == []


def test_a_review_outlives_its_reviewer_and_its_author(ws):
    ws.add("zed", "review")
    ref = ws.new(skill="db")
    ws.move(ref, "review", by="dev")
    ws.do("remove_member", handle="lead")
    assert ws.get(ref)["assignee"] == "zed"
    ws.do("remove_member", handle="dev")
    assert ws.move(ref, "todo")["needs"] == "db"


def test_a_later_member_with_the_same_handle_is_someone_else(ws):
    caller = {"member_id": ws.do("get_member", handle="dev")["id"]}
    ws.do("remove_member", handle="dev")
    ws.add("dev", agent=True)
    with pytest.raises(Unauthenticated):
        ws.do("list_items", by="dev", caller=caller)


def test_a_member_can_leave_but_the_last_owner_cannot(ws):
    ws.add("bo")
    ws.do("remove_member", by="bo", handle="bo")
    assert ws.story()[-1] == "bo: bo removed from the team"
    for action, arguments in (("remove_member", {}), ("update_member", {"role": "admin"})):
        with pytest.raises(Refused, match="last owner"):
            ws.do(action, handle="ana", **arguments)


def test_only_owners_manage_roles(ws):
    ws.add("cy", role="admin")
    ws.add("bo")
    for who, action, arguments in [
        ("cy", "update_member", {"handle": "cy", "role": "owner"}),
        ("cy", "add_member", {"handle": "di", "role": "admin"}),
        ("cy", "remove_member", {"handle": "ana"}),
        ("cy", "update_member", {"handle": "ana", "add_emails": ["mine@example.com"]}),
        ("bo", "update_member", {"handle": "bo", "add_skills": ["review"]}),
        ("bo", "update_member", {"handle": "dev", "name": "X"}),
        ("bo", "create_key", {"handle": "dev"}),
    ]:
        with pytest.raises(Forbidden):
            ws.do(action, by=who, **arguments)
    assert ws.do("update_member", by="bo", handle="me", name="Bo Chen", github="@bo")["github"] == "bo"


def test_an_address_or_login_belongs_to_one_member(ws):
    ws.add("bo", github="bo")
    for fields in ({"emails": ["ANA@example.com"]}, {"github": "BO"}):
        with pytest.raises(Refused, match="belongs to"):
            ws.add("cy", **fields)


def test_through_the_server_nobody_gets_a_key_for_another_person(ws):
    ws.add("bo")
    caller = {"member_id": ws.do("get_member", handle="ana")["id"]}
    assert ws.do("create_key", handle="dev", caller=caller)["key"].startswith("tsk_")
    with pytest.raises(Forbidden):
        ws.do("create_key", handle="bo", caller=caller)


def test_agents_can_write_only_items_values_code_and_their_own_runs(ws):
    writes = {name for name, action in ACTIONS.items() if action.method != "GET"} - {"verify"}  # It only fetches.
    allowed = {name for name in writes if ACTIONS[name].permission in (Permission.WORK, Permission.AGENT)}
    assert allowed == {
        *("create_item", "create_issue", "create_task", "update_item", "move_item", "comment", "ask", "claim"),
        *("link_items", "unlink_items", "set_value", "delete_value", "read_notices", "wait_for_work", "end_run"),
        *("attach", "update_items", "write_file", "edit_file", "delete_file", "run_command", "read_page"),
        *(
            "finish_task",
            "finish_review",
            "commit_changes",
            "push_branch",
            "update_branch",
            "get_repository_token",
            "open_release",
        ),
        *("comment_on_code", "edit_review_comment", "delete_review_comment", "review_pull_request"),
        *("resolve_thread", "reopen_thread"),
        *("open_pull_request", "merge_pull_request", "unqueue_pull_request", "close_pull_request"),
        *("browser_open", "browser_read", "browser_click", "browser_type", "browser_screenshot", "start_app"),
    }
    for name in writes - allowed:
        with pytest.raises(Forbidden):
            ws.do(name, by="lead")


def test_plain_members_do_not_manage_boards_columns_agents_or_guidelines(ws):
    ws.add("bo")
    for name in ("create_board", "add_column", "update_column", "remove_column", "add_member", "set_guidelines"):
        with pytest.raises(Forbidden):
            ws.do(name, by="bo")
