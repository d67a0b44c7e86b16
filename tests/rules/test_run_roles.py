"""What a run is for."""

from mustered.rules.run_roles import moment_of
from mustered.store.session import DAEMON, Session


def test_the_moment_follows_from_the_item_and_from_who_holds_it(ws):
    ws.add("solo", "backend", "product", agent=True)
    issue = ws.new(assignee="pm")
    task = ws.new(parent=issue, skill="db")
    ws.move(reviewed := ws.new(skill="db"), "review", by="dev")
    expected = [
        ("pm", issue, "plan"),
        ("pm", ws.new(skill="db", assignee="pm"), "plan"),
        ("solo", ws.new(assignee="solo"), "plan"),
        ("solo", ws.new(skill="backend", assignee="solo"), "build"),
        ("dev", task, "build"),
        ("dev", ws.new(assignee="dev"), "build"),
        ("lead", ws.new(parent=issue, assignee="lead"), "design"),
        ("qa", ws.new(parent=issue, skill="qa"), "test"),
        ("lead", reviewed, "review"),
        ("dev", reviewed, "answer"),
        ("qa", task, "answer"),
    ]
    with Session.open(ws.workspace, DAEMON) as session:
        view = session.view
        assert [(a, ref, moment_of(view, view.agent(a), view.item(ref))) for a, ref, _ in expected] == expected
