"""Skills and routing."""

import random


def assignee(ws, ref):
    return ws.get(ref)["assignee"]


def test_a_new_item_starts_in_todo_and_goes_to_the_columns_skill(ws):
    item = ws.get(ws.new())
    assert (item["status"], item["assignee"]) == ("todo", "pm")


def test_an_items_own_skill_comes_before_its_columns(ws):
    assert assignee(ws, ws.new(skill="db")) == "dev"


def test_it_goes_to_the_least_busy_member_counting_open_items_outside_backlog_on_all_boards(ws):
    ws.add("bo", "db")
    ws.do("create_board", key="OPS")
    for status in ("backlog", "backlog", "done", "done"):
        ws.new(board="WEB", assignee="dev", status=status)
    ws.new(board="OPS", assignee="bo")
    assert [assignee(ws, ws.new(board="WEB", skill="db")) for _ in range(3)] == ["dev", "bo", "dev"]


def test_with_nobody_skilled_it_waits_showing_needs_db_until_someone_gains_the_skill(ws):
    ws.do("update_member", handle="dev", remove_skills=["db"])
    ref = ws.new(skill="db")
    assert (assignee(ws, ref), ws.get(ref)["needs"], ws.get(ref)["state"]) == (None, "db", "waiting")
    assert "needs db" in ws.cli("list").stdout
    ws.do("update_member", handle="qa", add_skills=["db"])
    assert (assignee(ws, ref), ws.get(ref)["needs"]) == ("qa", None)


def test_a_skill_gained_by_hand_routes_too_and_spreads_the_work(led):
    refs = [led.new(skill="design") for _ in range(4)]
    led.replace("members/qa.md", "[qa]", "[qa, design]")
    led.replace("members/pm.md", "[product]", "[product, Design]")
    led.commit()
    led.tick()
    assert [assignee(led, ref) for ref in refs] == ["pm", "qa", "pm", "qa"]


def test_changing_column_or_skill_routes_an_unassigned_item(ws):
    moved, skilled = ws.new(status="backlog"), ws.new(status="in-progress")
    assert assignee(ws, moved) is assignee(ws, skilled) is None
    assert ws.move(moved, "todo")["assignee"] == "pm"
    assert ws.update(skilled, skill="qa")["assignee"] == "qa"


def test_routing_never_overrides_a_chosen_assignee(ws):
    ref = ws.new(skill="db", assignee="ana", status="backlog")
    ws.move(ref, "todo")
    ws.update(ref, skill="qa")
    ws.add("bo", "qa")
    ws.do("repair")
    assert assignee(ws, ref) == "ana"


def test_a_small_fix_goes_straight_to_dev_and_review(ws):
    ref = ws.new("Typo")
    assert ws.update(ref, by="pm", skill="frontend", assignee="none")["assignee"] == "dev"
    assert ws.move(ref, "review", by="dev")["assignee"] == "lead"
    assert ws.move(ref, "done", by="lead")["state"] == "done"


def test_a_done_item_is_not_routed(ws):
    assert assignee(ws, ws.new(skill="db", status="done")) is None


def test_an_item_on_hold_is_not_routed_until_a_person_moves_it(led):
    ref = led.new(status="backlog")
    led.hand_edit(ref, hold="imported", status="todo", author="Stranger <x@example.org>")
    assert (led.queued(), assignee(led, ref)) == ([], None)
    assert led.move(ref, "in-progress", by="dev")["hold"] == "imported"
    item = led.move(ref, "todo")
    assert (item["hold"], item["assignee"]) == (None, "pm")


def test_a_person_releases_an_unassigned_item_by_asking_to_route_it(led):
    led.write("boards/WEB/old.md", "---\nhold: imported\n---\n# Old\n"), led.commit(), led.tick()
    assert (
        led.update("WEB-1", assignee="none", by="pm")["hold"] == led.update("WEB-1", assignee="")["hold"] == "imported"
    )
    item = led.update("WEB-1", assignee="none")
    assert (item["hold"], item["assignee"]) == (None, "pm")


def test_settling_again_changes_nothing(ws):
    rng = random.Random(3)
    ws.add("bo", "review", "db")
    refs = [ws.new(skill=rng.choice([None, "db", "qa", "design"])) for _ in range(6)]
    for _ in range(40):
        status = rng.choice([None, "backlog", "todo", "in-progress", "review", "done"])
        ws.update(rng.choice(refs), status=status, assignee=rng.choice([None, None, "none", "bo", "lead"]))
        assert ws.do("repair")["fixed"] == []
