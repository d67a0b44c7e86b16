from mustered.server.pages.timeline_sentences import line
from mustered.store.session import DAEMON, Session
from mustered.tracker.items import timeline


def test_each_change_reads_as_a_sentence_after_its_authors_name(ws):
    ref = ws.new("Say “hi”")
    ws.update(ref, assignee="qa"), ws.update(ref, priority="high"), ws.update(ref, description="Text")
    ws.say(ref, "Looks good"), ws.move(ref, "done"), ws.do("delete_item", ref=ref), ws.add("bo")
    ws.cli("column", "add", "QA"), ws.cli("column", "remove", "QA", "--move-to", "Todo")
    events = Session.run(ws.workspace, DAEMON, lambda session: timeline.project_timeline(session, limit=10).items)
    assert [f"{told.lead} {told.subject}{told.tail}" for told in map(line, reversed(events))] == [
        "filed WEB-1 in Todo, with pm",
        "assigned WEB-1 to qa",
        "changed WEB-1 (priority: none → high)",
        "edited the description · WEB-1",
        "commented on WEB-1: Looks good",
        "moved WEB-1: Todo → Done",
        "deleted WEB-1",
        "added bo as member",
        "added the column QA, after Review · WEB",
        "removed the column QA · WEB",
    ]
