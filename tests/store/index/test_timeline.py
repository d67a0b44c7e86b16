import random

from mustered.model.errors import MusteredError


def test_the_timeline_says_who_changed_which_field_from_what_to_what(ws):
    ref = ws.new("Login", skill="backend")
    ws.update(ref, by="dev", status="in-progress", priority="high")
    assert [(e["actor"], e["by_agent"], e["field"], e["old"], e["new"]) for e in ws.events(ref=ref)] == [
        ("ana", False, None, None, "todo"),
        ("dev", True, "status", "todo", "in-progress"),
        ("dev", True, "priority", None, "high"),
    ]


def test_a_hand_made_commit_reads_the_same_as_an_action(ws):
    by_action, by_hand = ws.new(), ws.new()
    ws.update(by_action, status="in-progress", labels=["a"])
    ws.hand_edit(by_hand, status="In Progress", labels="a")
    assert [line.replace(by_hand, by_action) for line in ws.story(ref=by_hand)] == ws.story(ref=by_action)


def test_an_items_history_includes_its_tasks_and_filters_by_people_or_agents(ws):
    issue, _other = ws.new("Issue"), ws.new("Other")
    task = ws.new("Task", by="pm", parent=issue, skill="db")
    ws.say(task, "On it", by="dev")
    assert [e["subject"] for e in ws.events(ref=issue)] == [issue, task, task]
    assert [e["actor"] for e in ws.events(ref=issue, by="agents")] == ["pm", "dev"]
    assert [e["actor"] for e in ws.events(ref=issue, by="people")] == ["ana"]
    assert ws.story(by="dev") == ["dev: WEB-3 commented: On it"]


def test_a_boards_timeline_holds_its_items_columns_and_values_only(ws):
    ws.do("create_board", key="OPS")
    ws.new(board="WEB")
    ws.do("set_value", board="OPS", key="url", value="https://a.example")
    ws.do("update_column", board="OPS", column="review", name="Check")
    assert ws.story(board="OPS")[-2:] == [
        "ana: OPS value url: none → https://a.example",
        "ana: OPS column Check, name: Review → Check",
    ]
    assert "WEB" not in str(ws.story(board="OPS"))


def test_commits_are_attributed_by_any_email_and_by_github_login(ws):
    ws.add("bo", emails=["bo@example.com", "Bo@Work.example"], github="bo-gh")
    ref = ws.new()
    authors = ["B <bo@work.example>", "B <123+Bo-GH@users.noreply.github.com>", "Bo <late@example.com>"]
    for n, author in enumerate(authors):
        ws.hand_edit(ref, author=author, title=f"Title {n}")
    assert [e["actor"] for e in ws.events(ref=ref)][1:] == ["bo", "bo", "Bo <late@example.com>"]
    ws.do("update_member", handle="bo", add_emails=["late@example.com"])
    assert [e["actor"] for e in ws.events(ref=ref, by="bo")] == ["bo"] * 3


def test_breaking_and_mending_a_file_show_with_the_real_change(ws):
    ref = ws.new()
    ws.hand_edit(ref, labels="[a")
    ws.hand_edit(ref, labels="[a]")
    assert [(e["verb"], e["field"]) for e in ws.events(ref=ref)][1:] == [
        ("broke", None),
        ("fixed", None),
        ("changed", "labels"),
    ]


def test_an_index_kept_up_step_by_step_equals_a_fresh_clones(ws, tmp_path):
    rng = random.Random(7)
    refs = [ws.new()]
    steps = [
        lambda: refs.append(ws.new(skill=rng.choice([None, "db", "design"]), parent=rng.choice([None, *refs]))),
        lambda: ws.move(rng.choice(refs), rng.choice(["backlog", "todo", "in-progress", "review", "done"])),
        lambda: ws.do("link_items", ref=rng.choice(refs), blocked_by=[rng.choice(refs)]),
        lambda: ws.hand_edit(rng.choice(refs), blocked_by=rng.choice(refs), x=rng.random()),
        lambda: ws.hand_edit(rng.choice(refs), assignee=rng.choice(["bo", "qa", "[a"]), x=rng.random()),
        lambda: ws.hand_edit(rng.choice(refs), parent=rng.choice(["", *refs]), x=rng.random()),
        lambda: ws.say(rng.choice(refs), f"word{rng.randrange(3)}"),
        lambda: ws.add("bo", "design") if rng.random() < 0.5 else ws.do("remove_member", handle="bo"),
        lambda: rng.random() < 0.3 and ws.do("delete_item", ref=rng.choice(refs)),
        ws.tick,
        ws.events,
    ]
    for n in range(160):
        try:
            rng.choice(steps[:1] + steps)()
        except MusteredError:
            continue
        if n % 10 == 0:
            fresh = ws.clone(tmp_path / f"fresh{n}")
            for look in (
                lambda clone: clone.do("list_items", all=True, limit=0),
                lambda clone: clone.refs(ready=True),
                lambda clone: clone.do("search", query="word1"),
                lambda clone: clone.problems(),
            ):
                assert look(fresh) == look(ws)
    assert len(refs) > 8
    assert ws.clone(tmp_path / "last").events() == ws.events()
