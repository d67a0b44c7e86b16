"""What a host's merge button does: plain git, with no driver."""

import itertools

import pytest

EDITS = {
    "title": {"title": "Changed"},
    "status": {"status": "in-progress"},
    "assignee": {"assignee": "qa"},
    "skill": {"skill": "qa"},
    "priority": {"priority": "high"},
    "labels": {"labels": ["a"]},
    "parent": {"parent": "WEB-1"},
    "blocked_by": {"blocked_by": ["WEB-2"]},
    "description": {"description": "Text"},
}


def join(ws, how, upstream, branch):
    if how == "rebase":
        ws.git("switch", "-qC", "joined", branch)
        ws.git("rebase", "-q", upstream)
    else:
        ws.git("switch", "-qC", "joined", upstream)
        ws.git("merge", "-q", "--no-edit", *(["--squash"] if how == "squash" else []), branch)
    if how == "squash":
        ws.git("commit", "-q", "--no-edit")


def land(ws, how, on_main, on_branch):
    """Do one thing on main and another on a branch, join them, and let the daemon look."""
    ws.git("switch", "-qc", "side")
    on_branch()
    ws.git("switch", "-q", "main")
    (ws.path / ".git/mustered/numbers.json").unlink(missing_ok=True)  # As if the branch were in another clone.
    on_main()
    ws.tick()
    join(ws, how, "main", "side")
    ws.git("switch", "-qC", "main", "joined")
    ws.git("branch", "-qD", "side")
    ws.tick()


HOW = pytest.mark.parametrize("how", ["merge", "rebase", "squash"])


@HOW
def test_every_pair_of_different_fields_merges_clean(ws, how):
    ws.new(), ws.new()
    ref = ws.new(assignee="ana")
    for name, edit in EDITS.items():
        ws.git("switch", "-qc", name, "main")
        ws.do("link_items" if name == "blocked_by" else "update_item", ref=ref, **edit)
    for first, second in itertools.combinations(EDITS, 2):
        join(ws, how, first, second)
        assert (EDITS[first] | EDITS[second]).items() <= ws.get(ref).items()


@HOW
def test_a_hand_off_or_a_due_date_does_not_conflict_with_the_field_below(led, how):
    ref = led.new(skill="db")
    land(
        led,
        how,
        lambda: (led.move(ref, "review", by="dev"), led.update(ref, due="2027-03-01")),
        lambda: led.update(ref, skill="backend", labels=["a"]),
    )
    item = led.get(ref)
    assert (item["assignee"], item["skill"], item["due"], item["labels"]) == ("lead", "backend", "2027-03-01", ["a"])


@HOW
def test_both_comment_and_both_file_items_and_each_link_keeps_its_meaning(led, how):
    shared = led.new("Shared", assignee="ana")

    def work(side):
        led.say(shared, side)
        blocker = led.new(f"Blocker on {side}")
        led.say(blocker, f"About {side}")
        led.new(f"Waits on {side}", blocked_by=[blocker])

    land(led, how, lambda: work("main"), lambda: work("side"))
    assert {comment["body"] for comment in led.get(shared)["comments"]} == {"main", "side"}
    titles = {item["title"]: led.get(item["ref"]) for item in led.do("list_items")["items"]}
    assert [titles[f"Blocker on {side}"]["ref"] for side in ("main", "side")] == ["WEB-2", "WEB-4"]
    for side in ("main", "side"):
        blocker = titles[f"Blocker on {side}"]
        assert titles[f"Waits on {side}"]["blocked_by"] == [blocker["ref"]]
        assert [c["author"] for c in blocker["comments"]] == ["ana", "mustered"]
        assert blocker["comments"][0]["body"] == f"About {side}"
    assert (titles["Blocker on side"]["formerly"], led.problems()) == (["WEB-2"], [])


def test_until_the_repair_both_items_show_and_the_bare_number_is_refused(ws, tmp_path):
    other = ws.clone(tmp_path / "other")
    ws.new("Here"), other.new("There")
    ws.git("pull", "-q", "--no-rebase", "--no-edit", str(other.path))
    assert ws.refs() == ["WEB-1", "WEB-1"]
    assert "WEB-1-there." in ws.cli("show", "WEB-1", code=1).stderr
    ws.cli("check", code=1)
    assert "renumber from WEB-1" in ws.cli("check", "--fix").stderr
    assert [ws.get(ref)["title"] for ref in ("WEB-1", "WEB-2")] == ["Here", "There"]


def test_a_third_branch_merged_after_a_renumbering_still_means_the_same_item(led, tmp_path):
    other = led.clone(tmp_path / "other")
    other.new("Theirs")
    third = other.clone(tmp_path / "third")
    third.say("WEB-1", "On theirs")
    third.update("WEB-1", priority="high")
    third.new("Linked", blocked_by=["WEB-1"])
    third.write("boards/WEB/typed.md", "---\nblocked_by: WEB-1\n---\n# Typed")
    third.write("boards/WEB/WEB-1/note.md", "Typed comment")
    third.commit()
    led.new("Ours")
    for clone in (other, third):
        led.git("pull", "-q", "--no-rebase", "--no-edit", str(clone.path))
        led.tick()
    items = {item["title"]: led.get(item["ref"]) for item in led.do("list_items")["items"]}
    theirs = items["Theirs"]
    assert (theirs["ref"], theirs["priority"], led.problems()) == ("WEB-2", "high", [])
    assert {"On theirs", "Typed comment"} <= {comment["body"] for comment in theirs["comments"]}
    assert items["Linked"]["blocked_by"] == items["Typed"]["blocked_by"] == ["WEB-2"]


@HOW
def test_an_edit_never_lands_on_a_similar_item_filed_after_a_deletion(led, how):
    first = led.new("Fix login", description="Long text\n" * 20)
    land(
        led,
        how,
        lambda: (led.do("delete_item", ref=first), led.new("Fix login", description="Long text\n" * 20)),
        lambda: led.update(first, priority="urgent"),
    )
    assert (led.get(first)["priority"], led.get("WEB-2")["priority"]) == ("urgent", None)


@HOW
def test_a_comment_on_an_item_deleted_meanwhile_brings_it_back_with_its_issue(led, how):
    task = led.new(parent=led.new())
    led.say(task, "Old")
    land(led, how, lambda: led.do("delete_item", ref="WEB-1"), lambda: led.say(task, "New"))
    assert [comment["body"][:8] for comment in led.get(task)["comments"]] == ["Old", "New", "Restored"]
    assert (led.get(task)["parent"], led.refs(), led.problems()) == ("WEB-1", ["WEB-1", task], [])


def test_a_status_whose_column_is_gone_falls_back_to_the_column_before_it(led):
    led.do("add_column", name="Staging", after="in-progress")
    ref = led.new()
    land(led, "merge", lambda: led.do("remove_column", column="staging"), lambda: led.move(ref, "staging"))
    assert (led.get(ref)["status"], led.problems()) == ("in-progress", [])


@pytest.mark.parametrize("name", ["better-name.md", "WEB-1.md", "../../WEB-1-new-slug.{id}.md"])
def test_a_file_renamed_by_hand_stays_the_same_item(led, name):
    ref = led.new("Login")
    led.say(ref), led.new(blocked_by=[ref])
    file = led.file(ref)
    file.rename(file.parent / name.format(id=file.stem[-6:]))
    led.commit()
    led.tick()
    assert (led.refs(), led.get(ref)["comment_count"], led.get(ref)["blocks"]) == ([ref, "WEB-2"], 1, ["WEB-2"])


def test_a_file_moved_to_another_board_takes_a_number_there(led):
    ref = led.new()
    led.say(ref)
    led.do("create_board", key="OPS")
    led.file(ref).rename(led.path / "boards/OPS" / led.file(ref).name)
    led.commit()
    led.tick()
    assert (led.get("OPS-1")["formerly"], led.get("OPS-1")["comment_count"], led.problems()) == ([ref], 2, [])


def test_a_committed_conflict_is_a_problem_and_the_item_stays(ws):
    ref = ws.new("Base")
    ws.git("switch", "-qc", "side")
    ws.update(ref, title="Theirs")
    ws.git("switch", "-q", "main")
    ws.update(ref, title="Ours")
    assert ws.git("merge", "side", check=False).returncode
    ws.commit()
    assert (ws.get(ref)["title"], "conflict markers" in ws.problems()[0]["message"]) == ("Ours", True)
