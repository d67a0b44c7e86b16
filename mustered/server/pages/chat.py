"""Chat and skills."""

from mustered.agents import activity
from mustered.automation import chat, chat_agent, schedules, skill_schedules, skills, slots
from mustered.files.skills import read_skill
from mustered.model.errors import Refused
from mustered.server.pages import lists
from mustered.server.pages.frame import Values, page
from mustered.store.session import Session


@page("chat.html", "/chat", "/chat/<thread_id>")
def conversation(session: Session, thread_id: str | None = None) -> Values:
    thread = chat.get_thread(session, thread_id, lists.shown("turns")) if thread_id else None
    values: Values = {
        "thread": thread,
        "threads": chat.list_threads(session, lists.shown("earlier", lists.shown("threads"))),
        "playbooks": skills.list_playbooks(session).items,
        "approvals": activity.list_approvals(session).items,
    }
    try:
        return values | {"agent": chat_agent.require(session)}
    except Refused as error:
        return values | {"obstacle": error.message}


@page("skills.html", "/skills")
def all_skills(session: Session) -> Values:
    return {"playbooks": skills.list_playbooks(session).items}


@page("skill.html", "/skills/<name>")
def skill(session: Session, name: str) -> Values:
    playbook = skills.require(session.view, name)
    timed = [each for each in skill_schedules.timed(session) if each.title == f"/{playbook.name}"]
    return {
        "playbook": playbook,
        "instructions": read_skill(playbook.text)[1],
        "files": list(skills.beside(session, playbook.path)),
        "schedules": [schedules.scheduled(session, each, slots.KEPT) for each in timed],
    }
