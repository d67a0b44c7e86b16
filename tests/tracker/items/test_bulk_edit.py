import pytest

from mustered.model.errors import Forbidden, Invalid, NotFound


def test_many_items_change_in_one_commit(ws):
    refs = [ws.new(labels=["old"]), ws.new(), ws.new(labels=["new"], priority="high")]
    head = ws.head
    result = ws.do("update_items", refs=[*refs, "web-1"], priority="high", add_labels=["new"], remove_labels=["old"])
    assert (result["changed"], ws.git("rev-parse", "HEAD~")) == (refs[:2], head)
    assert [(ws.get(ref)["priority"], ws.get(ref)["labels"]) for ref in refs] == [("high", ["new"])] * 3


def test_one_refusal_changes_nothing(ws):
    question, work = ws.do("ask", ref=ws.new(), question="Which?", to="dev")["ref"], ws.new(skill="db")
    head = ws.head
    for error, refs in ((Forbidden, [question, work]), (NotFound, [question, "WEB-99"]), (Invalid, [])):
        with pytest.raises(error):
            ws.do("update_items", by="dev", refs=refs, status="done")
    with pytest.raises(Invalid, match="500"):
        ws.do("update_items", refs=[work] * 501, priority="low")
    assert (ws.head, ws.get(question)["status"]) == (head, "todo")


@pytest.mark.parametrize(
    ("refs", "change", "runs"),
    [
        ("1,2", {"status": "todo"}, 2),
        ("1,2", {"priority": "high"}, 0),
        ("3,4,5", {"assignee": "dev"}, 2),
        ("3", {"status": "done"}, 1),
        ("3,4", {"status": "done"}, 0),
        ("5", {"status": "done"}, 1),
    ],
)
def test_a_dry_run_changes_nothing_and_counts_the_runs_that_the_edit_starts(led, refs, change, runs):
    parked = led.new(status="backlog"), led.new(status="backlog")
    led.new(assignee="dev", blocked_by=[led.new(assignee="ana")])
    led.new(assignee="ana", parent=led.new()), led.drain()
    refs, head = [refs.replace("5", "6")], led.head
    foreseen = led.do("update_items", refs=refs, dry_run=True, **change)
    assert (led.head, led.get(parked[0])["status"], led.queued()) == (head, "backlog", [])
    assert led.do("update_items", refs=refs, **change) == foreseen
    assert (foreseen["runs"], foreseen["held"], len(led.queued())) == (runs, False, runs)


@pytest.mark.parametrize("assignee", ["pm", ""])
def test_a_dry_run_says_when_the_runs_would_be_held(led, assignee):
    for n in range(26):
        led.write(f"boards/WEB/idea-{n}.md", f"---\nstatus: backlog\nassignee: {assignee}\n---\n")
    led.commit(), led.tick()
    refs = led.refs()
    assert not led.do("update_items", refs=refs[1:], status="todo", dry_run=True)["held"]
    assert led.do("update_items", refs=refs, status="todo")["held"]
    assert (led.queued(), len(led.runs("held"))) == ([], 26)
