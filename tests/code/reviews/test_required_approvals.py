"""A board requires a person's approval."""

from mustered.code.reviews import gates
from mustered.store.session import DAEMON, Session
from tests.support.merge_queue import Queue


def awaiting(ws, handle):
    found = Session.run(ws.workspace, DAEMON, lambda session: gates.awaiting(session, session.view.members[handle]))
    return [(each.ref, each.why) for each in found]


def test_an_agents_merge_of_a_named_path_waits_for_a_person_and_holds_up_no_other(project, tmp_path):
    ws, queue = project.ws, Queue(project, tmp_path)
    ws.do("set_required_approval", board="WEB", paths=["*.sql"])
    held, free = queue.approved("schema.sql", by="lead"), queue.approved("one", by="lead")
    queue.work()
    assert (queue.files(), queue.statuses(held, free)) == ({"one"}, ["review", "done"])
    assert queue.pull(held)["queue"]["why"] == "it waits for a person's approval, since it changes schema.sql"
    assert awaiting(ws, "ana") == [(held, "It needs a person's approval, since it changes schema.sql")]
    queue.approve(held)
    queue.work()
    assert queue.files() == {"one", "schema.sql"}
