"""The inbox."""

from flask import request

from mustered.rules import choice_lists
from mustered.runs import run_actions
from mustered.server.pages import long_lists
from mustered.server.pages.cards import NewsByItem, RunsByRef
from mustered.server.pages.layout import Values, page
from mustered.store.session import Session
from mustered.store.state import notices
from mustered.tracker.items import reads


@page(
    "inbox.html", "/inbox", reads=[reads.get_item, run_actions.list_approvals, reads.get_inbox, run_actions.list_runs]
)
def inbox(session: Session) -> Values:
    db, me, whose = session.state, session.actor, request.args.get("assignee") or "me"
    questions = reads.assigned(session, whose, long_lists.shown("questions"), questions=True)
    asked = (reads.get_item(session, item.name) for item in questions.items)
    return {
        "questions": [(each, choice_lists.split(each.description)[0] or each.title) for each in asked],
        "plans": reads.plans_for(session, whose),
        "questions_total": questions.total,
        "assigned": reads.assigned(session, whose, long_lists.shown("work"), questions=False),
        "approvals": run_actions.list_approvals(session).items,
        "unread": reads.shaped(session, notices.unread(db, me, long_lists.shown("unread"))),
        "unread_total": notices.count(db, me, read=False),
        "earlier": reads.shaped(session, notices.already_read(db, me, long_lists.shown("read"))),
        "earlier_total": notices.count(db, me, read=True),
        "runs": RunsByRef(session),
        "news": NewsByItem(session),
    }
