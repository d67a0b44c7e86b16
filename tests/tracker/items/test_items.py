"""Issues and tasks: filing, linking, claiming, ordering and deleting."""

import random

import pytest

from mustered.model.errors import Conflict, Forbidden, Invalid, NotFound, Refused
from mustered.store.conditions import having
from mustered.store.index import lists
from mustered.store.session import DAEMON, Session


def test_an_item_is_written_in_the_documented_format(ws):
    issue, blocker = ws.get(ws.new("Accounts")), ws.get(ws.new("Add sessions table"))
    fields = {"parent": "WEB-1", "blocked_by": ["WEB-2"], "labels": ["auth"], "skill": "backend", "status": "doing"}
    item = ws.get(ws.new("Fix login", by="pm", description="- [ ] It works", **fields))
    assert item["path"] == f"boards/WEB/items/0000/WEB-3-fix-login.{item['name'][-6:]}.md"
    assert ws.file("WEB-3").read_text() == (
        "---\ntitle: Fix login\n\nstatus: in-progress\n\nassignee: dev\n\nskill: backend\n\npriority:\n\n"
        f"labels: [auth]\n\nparent: {issue['name']}\n\nblocked_by: [{blocker['name']}]\n\n"
        f"type: task\ncreated_by: pm\ncreated: {item['created']}\n---\n\n- [ ] It works\n"
    )


def test_fields_are_set_and_cleared(ws):
    ref = ws.new(labels=["a", "b"])
    item = ws.update(ref, priority="Urgent", due="2027-03-01", add_labels=["c, A"], remove_labels=["B"])
    assert (item["priority"], item["due"], item["labels"]) == ("urgent", "2027-03-01", ["a", "c"])
    item = ws.update(ref, priority="none", due="", labels=[])
    assert (item["priority"], item["due"], item["labels"]) == (None, None, [])


def test_tasks_belong_to_an_issue_on_the_same_board_and_go_one_level_deep(ws):
    task = ws.new(parent=ws.new())
    with pytest.raises(Refused, match="only an issue has tasks"):
        ws.new(parent=task)
    ws.do("create_board", key="OPS")
    with pytest.raises(Refused, match="another board"):
        ws.new(parent="WEB-1", board="OPS")
    with pytest.raises(Invalid, match="which board"):
        ws.new()
    assert ws.update(task, parent="none")["type"] == "issue"


def test_the_plan_is_in_dependency_order_with_each_tasks_state(ws):
    issue, later = ws.new(), ws.new("Later issue")
    test, build, design, idle = (ws.new(parent=issue, skill=s) for s in ("qa", "db", "architecture", "frontend"))
    ws.do("link_items", ref=build, blocked_by=[design], blocks=[test])
    ws.move(design, "done")
    ws.move(build, "in-progress")
    assert [(s["ref"], s["state"], s["waiting_on"], s["assignee"]) for s in ws.get(issue)["plan"]] == [
        (design, "done", [], "lead"),
        (build, "working", [], "dev"),
        (test, "waiting", [build], "qa"),
        (idle, "ready", [], "dev"),
    ]
    assert ws.refs() == [issue, build, test, idle, later]
    assert ws.refs(ready=True) == [idle, later]


def test_a_cycle_is_refused_with_its_path(ws):
    ws.new(blocked_by=[ws.new(blocked_by=[ws.new()])])
    with pytest.raises(Refused, match="WEB-1 → WEB-3 → WEB-2 → WEB-1"):
        ws.do("link_items", ref="WEB-1", blocked_by=["WEB-3"])
    with pytest.raises(Refused, match="WEB-4 → WEB-1 → WEB-4"):
        ws.new(parent="WEB-1", blocked_by=["WEB-1"])
    assert ws.new() == "WEB-4"


def test_links_show_from_both_ends_and_come_off_from_either(ws):
    a, b, c = ws.new(), ws.new(), ws.new()
    ws.do("link_items", ref=a, related=[b], duplicate_of=c, blocks=[b])
    assert (ws.get(b)["related"], ws.get(b)["blocked_by"], ws.get(c)["duplicates"]) == ([a], [a], [a])
    ws.do("unlink_items", ref=b, related=[a], blocked_by=[a])
    assert (ws.get(a)["related"], ws.get(a)["blocks"]) == ([], [])
    with pytest.raises(Refused, match="no such link"):
        ws.do("unlink_items", ref=b, related=[a])


def test_lists_filter_by_assignee_and_label_and_are_paged(ws):
    agents, mine, nobodys = ws.new(labels=["x"]), ws.new(assignee="me"), ws.new(status="backlog")
    done = ws.new(status="done")
    expected = {"agents": [agents], "people": [mine], "me": [mine], "unassigned": [nobodys], "pm": [agents]}
    assert {who: ws.refs(assignee=who) for who in expected} == expected
    assert (ws.refs(label=["X"]), ws.refs(status="Done"), len(ws.refs(all=True))) == ([agents], [done], 4)
    first = ws.do("list_items", limit=2)
    rest = ws.do("list_items", limit=2, cursor=first["next"])
    assert (first["total"], [item["ref"] for item in rest["items"]], rest["next"]) == (3, [nobodys], None)
    assert [item["ref"] for item in ws.do("get_inbox", assignee="agents")["items"]] == [agents]


def test_a_save_over_someone_elses_edit_is_merged(ws):
    ref = ws.new(description="one\n\ntwo\n\nthree")
    form = ws.get(ref)
    ws.replace(ws.file(ref), "one", "ONE")
    ws.hand_edit(ref, title="Theirs")
    item = ws.update(
        ref, version=form["version"], title=form["title"], description="one\n\ntwo\n\nTHREE", due="2027-05-01"
    )
    assert (item["title"], item["description"], item["due"]) == ("Theirs", "ONE\n\ntwo\n\nTHREE", "2027-05-01")


def test_a_save_that_cannot_be_merged_shows_both_texts_and_changes_nothing(ws):
    ref = ws.new(description="base")
    form = ws.get(ref)
    ws.update(ref, description="theirs")
    with pytest.raises(Conflict, match=r"(?s)is now:\ntheirs.*You wrote:\nmine"):
        ws.update(ref, version=form["version"], description="mine")
    assert ws.get(ref)["description"] == "theirs"


def test_claim_goes_by_the_issues_priority_for_a_task_that_has_none(ws):
    ws.new(skill="db", priority="high")
    task = ws.new(skill="db", parent=ws.new(priority="urgent"))
    assert ws.do("claim", by="dev")["ref"] == task


def test_claim_takes_the_callers_own_most_urgent_ready_item_then_unassigned_ones(ws):
    ws.do("update_column", column="todo", skill="none")
    blocker = ws.new(assignee="ana")
    ws.new(skill="db", priority="urgent", blocked_by=[blocker])
    ws.new(skill="design")
    free, low, high = ws.new(priority="urgent"), ws.new(skill="db"), ws.new(skill="db", priority="high")
    claimed = [ws.do("claim", by="dev") for _ in range(3)]
    assert [(item["ref"], item["state"], item["assignee"]) for item in claimed] == [
        (ref, "working", "dev") for ref in (high, low, free)
    ]
    with pytest.raises(NotFound, match="nothing is ready"):
        ws.do("claim", by="dev")
    with pytest.raises(Conflict, match="held by dev"):
        ws.do("claim", by="dev", ref=high)
    with pytest.raises(Refused, match="blocked by"):
        ws.do("claim", by="dev", ref="WEB-2")


def test_cards_keep_the_order_they_were_put_in(ws):
    rng, order = random.Random(1), [ws.new() for _ in range(5)]
    # The first moves halve one gap until it is used up.
    for n in range(55):
        ref = order.pop(2 if n < 40 else rng.randrange(5))
        at = 1 if n < 40 else rng.randrange(5)
        ws.do("move_item", ref=ref, status="todo", **({"after": order[at - 1]} if at else {"before": order[0]}))
        order.insert(at, ref)
        paths = Session.run(
            ws.workspace, DAEMON, lambda session: lists.positions(session.view, having(board="WEB", status="todo"))
        )
        assert [path.split("/")[-1][:5] for path, _ in paths] == order


def test_deleting_an_issue_takes_its_tasks_frees_what_it_blocked_and_leaves_a_line(led):
    issue = led.new("Old idea")
    task = led.new(parent=issue)
    waiting = led.new(skill="db", blocked_by=[task])
    led.say(task)
    led.drain()
    assert led.do("delete_item", ref=issue) == {"deleted": [issue, task]}
    assert (led.refs(), led.get(waiting)["blocked_by"], led.problems()) == ([waiting], [], [])
    assert led.queued() == [("dev", waiting)]
    assert "ana: WEB-1 deleted “Old idea”" in led.story(board="WEB")
    assert led.story(ref=issue)[-1].endswith("deleted “An item”")
    assert sorted(file.suffix for file in led.path.glob("boards/WEB/items/*/*")) == [".deleted", ".deleted", ".md"]
    with pytest.raises(NotFound, match="was deleted"):
        led.get(issue)


def test_only_an_admin_or_whoever_filed_it_deletes_and_never_an_agent(ws):
    ws.add("bo")
    ws.add("cy", role="admin")
    anas, bos, pms = ws.new(), ws.new(by="bo"), ws.new(by="pm")
    for who, ref in (("bo", anas), ("pm", pms)):
        with pytest.raises(Forbidden):
            ws.do("delete_item", by=who, ref=ref)
    ws.do("delete_item", by="bo", ref=bos)
    ws.do("delete_item", by="cy", ref=anas)
    assert ws.refs() == [pms]


@pytest.mark.parametrize("by_hand", [False, True])
def test_the_newest_number_is_not_reused_after_a_deletion_even_in_a_fresh_clone(ws, tmp_path, by_hand):
    ref = ws.new()
    if by_hand:
        ws.file(ref).unlink()
        ws.commit()
    else:
        ws.do("delete_item", ref=ref)
    assert ws.clone(tmp_path / "fresh").new() == ws.new() == "WEB-2"
