"""What waits for a person: Home and the inbox."""

from flask import request

from mustered.actions import reading
from mustered.agents import activity, operators, overview
from mustered.server import preparing
from mustered.server.pages import lists
from mustered.server.pages.board import runs_by_ref
from mustered.server.pages.frame import Values, page
from mustered.store import notices
from mustered.store.session import Session


@page("home.html", "/home")
def home(session: Session) -> Values:
    if (indexed := preparing.history(session)) is not None:
        return {"template": "preparing.html", "indexed": indexed}
    longest = max(map(lists.shown, ("questions", "notices", "work", "shipped")))
    limits = {limit.name: limit.value for limit in operators.get_limits(session).limits}
    return {"home": overview.get_overview(session, longest), "limits": limits, "runs": runs_by_ref(session)}


@page("inbox.html", "/inbox")
def inbox(session: Session) -> Values:
    db, me, whose = session.state, session.actor, request.args.get("assignee") or "me"
    questions = reading.assigned(session, whose, lists.shown("questions"), questions=True)
    return {
        "questions": [reading.get_item(session, item.name) for item in questions.items],
        "questions_total": questions.total,
        "assigned": reading.assigned(session, whose, lists.shown("work"), questions=False),
        "approvals": activity.list_approvals(session).items,
        "unread": reading.shaped(session, notices.unread(db, me, lists.shown("unread"))),
        "unread_total": notices.count(db, me, read=False),
        "earlier": reading.shaped(session, notices.already_read(db, me, lists.shown("read"))),
        "earlier_total": notices.count(db, me, read=True),
        "runs": runs_by_ref(session),
    }
