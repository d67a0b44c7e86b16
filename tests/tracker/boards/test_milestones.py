import pytest

from mustered.model.errors import Forbidden, Invalid, NotFound, Refused


def progress(ws):
    return {each["name"]: (each["done"], each["total"]) for each in ws.do("list_milestones")["items"]}


def test_a_task_is_in_its_issues_milestone_unless_it_names_another(ws):
    ws.cli("milestone", "add", "Public beta", "--due", "2031/1/5", "-b", "Anyone can sign up")
    ws.cli("milestone", "add", "v2")
    assert (ws.path / "boards/WEB/milestones/public-beta.md").read_text() == (
        "---\ntitle: Public beta\n\ndue: 2031-01-05\n---\n\nAnyone can sign up\n"
    )
    issue = ws.json("new", "Sign up", "--milestone", "public BETA")["ref"]
    task, later, other = ws.new(parent=issue, status="done"), ws.new(parent=issue, milestone="v2"), ws.new()
    ws.do("ask", by="dev", ref=issue, question="Which?")

    assert ws.get(task)["milestone"] == "public-beta"
    assert progress(ws) == {"public-beta": (1, 2), "v2": (0, 1)}
    assert (ws.refs(milestone="v2"), ws.refs(milestone="none")) == ([later], [other])
    assert task in ws.cli("list", "--all", "--milestone", "Public beta").stdout
    assert [hit["ref"] for hit in ws.do("search", query='milestone:"public beta" is:done')["items"]] == [task]
    assert "Anyone can sign up" in ws.cli("milestone", "show", "public-beta").stdout

    ws.do("update_items", refs=[issue, other], milestone="v2")
    assert progress(ws) == {"public-beta": (0, 0), "v2": (1, 4)}
    ws.cli("edit", other, "--milestone", "none")
    assert "milestone" not in ws.file(other).read_text()
    with pytest.raises(NotFound, match="no milestone “v3”"):
        ws.new(milestone="v3")


def test_milestones_as_people_type_them(ws):
    ref = ws.new()
    ws.hand_edit(ref, milestone="Spring Launch")
    [problem] = ws.problems()
    assert "“Spring Launch”, which is not a milestone" in problem["message"]
    assert ws.file(ref).read_text().split("\n")[problem["line"] - 1] == "milestone: Spring Launch"

    ws.write("boards/WEB/milestones/Q2.md", "\ufeff---\r\nDue: 2031-4-1\r\n---\r\n# Spring launch\r\nAll of it\r\n")
    ws.commit()
    ws.tick()
    assert (ws.problems(), ws.refs(), ws.get(ref)["milestone"]) == ([], [ref], "q2")

    ws.cli("milestone", "edit", "q2", "--title", "Summer launch")
    assert (ws.problems(), progress(ws)) == ([], {"q2": (0, 1)})
    assert "ana: WEB/q2 milestone “Summer launch”, title: Spring launch → Summer launch" in ws.story()

    ws.replace("boards/WEB/milestones/Q2.md", "2031-4-1", "1/4/2031")
    ws.write("boards/NOPE/milestones/a.md", "Lost")
    ws.commit()
    assert [each["message"] for each in ws.problems()] == ["there is no board NOPE", "“1/4/2031” is not a date"]
    assert ws.do("get_milestone", name="q2")["due"] == "2031-04-01"


def test_removing_a_milestone_frees_its_items_and_can_be_undone(ws):
    names = [ws.do("create_milestone", title=title)["name"] for title in ("C++", "C#", "None", "README")]
    assert names == ["c", "c-2", "none-2", "readme-2"]
    with pytest.raises(Refused, match="already"):
        ws.do("create_milestone", title="c#")
    with pytest.raises(Forbidden):
        ws.do("remove_milestone", by="dev", name="c")
    ref = ws.new(milestone="C#")
    ws.cli("milestone", "remove", "C#")
    assert (ws.get(ref)["milestone"], ws.problems()) == (None, [])
    ws.do("undo")
    ws.do("remove_milestone", name="c-2", move_to="C++")
    assert ws.get(ref)["milestone"] == "c"


def test_edits_to_one_milestone_merge_and_are_reviewed(ws):
    ws.do("create_milestone", title="Beta", due="2031-01-01")
    proposal = ws.do("update_milestone", by="dev", name="beta", due="2031-02-01", propose=True)["proposal"]
    ws.do("update_milestone", name="beta", title="Public beta")
    assert "due: 2031-01-01 → 2031-02-01" in ws.cli("proposal", "show", proposal).stdout
    ws.cli("proposal", "accept", proposal)
    found = ws.do("get_milestone", name="beta")
    assert (found["title"], found["due"]) == ("Public beta", "2031-02-01")


def test_a_wip_limit_warns_and_refuses_nothing(ws):
    ws.cli("column", "edit", "In progress", "--wip-limit", "1")
    assert ws.last_diff() == ["+    wip_limit: 1"]
    first, second, third = (ws.new(assignee="dev") for _ in range(3))
    assert ws.move(first, "in-progress")["warning"] is None
    assert "holds 2 items, over its WIP limit of 1" in ws.do("claim", by="dev", ref=second)["warning"]
    ws.move(third, "review", by="dev")
    assert ws.move(third, "in-progress", by="lead")["assignee"] == "dev"
    assert "warning: In progress holds 4 items" in ws.cli("new", "More", "--status", "wip").stderr
    assert "- In progress holds 4 items" in ws.do("get_report")["markdown"]

    ws.replace("boards/WEB/board.md", "wip_limit: 1", "WIP: 4")
    ws.commit()
    assert ws.do("get_board")["columns"][2]["wip_limit"] == 4
    with pytest.raises(Invalid, match="not a WIP limit"):
        ws.do("update_column", column="wip", wip_limit=-1)
    ws.cli("column", "edit", "wip", "--wip-limit", "none")
    assert ws.last_diff() == ["-    WIP: 4"]
