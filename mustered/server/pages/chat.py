"""Chat and skills."""

from mustered.automation import schedule_list, scheduled_skills
from mustered.automation.schedules import upcoming
from mustered.chat import chat_agent, conversations, skills
from mustered.files.skills import read_skill
from mustered.model.errors import Refused
from mustered.runs import run_actions
from mustered.server.pages import long_lists
from mustered.server.pages.layout import Values, page
from mustered.store.session import Session
from mustered.store.state import slots


@page(
    "chat.html",
    "/chat",
    "/chat/<thread_id>",
    reads=[conversations.get_thread, conversations.list_threads, skills.list_playbooks, run_actions.list_approvals],
)
def conversation(session: Session, thread_id: str | None = None) -> Values:
    thread = conversations.get_thread(session, thread_id, long_lists.shown("turns")) if thread_id else None
    values: Values = {
        "thread": thread,
        "threads": conversations.list_threads(session, long_lists.shown("earlier", long_lists.shown("threads"))),
        "playbooks": skills.list_playbooks(session).items,
        "approvals": run_actions.list_approvals(session).items,
    }
    try:
        return values | {"agent": chat_agent.require(session)}
    except Refused as error:
        return values | {"obstacle": error.message}


@page("skills.html", "/skills", reads=[skills.list_playbooks])
def all_skills(session: Session) -> Values:
    return {"playbooks": skills.list_playbooks(session).items}


@page("skill.html", "/skills/<name>", reads=[skills.get_playbook, schedule_list.list_schedules])
def skill(session: Session, name: str) -> Values:
    playbook = skills.require(session.view, name)
    timed = [each for each in scheduled_skills.timed(session) if each.title == f"/{playbook.name}"]
    return {
        "playbook": playbook,
        "instructions": read_skill(playbook.text)[1],
        "files": list(skills.beside(session, playbook.path)),
        "schedules": [upcoming.scheduled(session, each, slots.KEPT) for each in timed],
    }
