"""What an agent is told at the start of a run: first what is the same for all its like runs, then this one's work."""

from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.members import Member
from mustered.model.runs import Run
from mustered.model.runtimes import Abilities, Runtime
from mustered.runs import conflict_advice, reply_format
from mustered.runs.briefings import discussion, errands, instructions, news, situation
from mustered.runs.briefings.occasions import occasion_of
from mustered.runs.briefings.sections import clipped, fitted, joined
from mustered.store.session import Session
from mustered.store.state.records import CONNECTIONS

BUDGET_CHARS = 48_000
_TALK_CHARS = 12_000
"""The least room that the comments and the latest changes get."""
_MARGIN_CHARS = 1000
"""For their headings, and the notes of what was cut."""
_REPLY_CHARS = 2000

_ACCESS = """\
The token {token} acts as you until this run ends. Never write it anywhere.

- MCP: {url}/mcp, with the header `Authorization: Bearer TOKEN`.
- Where you do not have the tools, REST does the same. Read its reference first: \
`curl -H "Authorization: Bearer TOKEN" {url}/api/help`"""

_TEST = "This tests your connection. Call Mustered's tool `list_members` once, then `end_run` with the reply OK.\n\n"
_AGAIN = """\
# A new run on {ref}

Your last run has ended, and so has any process that it started. Others may have changed the files and the branch \
since, so read a file again before you replace it. {ref} has the status {status}, with {assignee}.

"""

Access = tuple[str, str]
"""The server's URL and the token, for a runtime that has to find its own way back."""


@frozen
class Parts:
    """Each has stored secrets masked."""

    stable: str
    changing: str
    advice: str | None
    """What the changing part says about conflicts. That is given only once, so a follow-up has to take it from here."""


def briefing(session: Session, agent: Member, item: Item | None, run: Run, access: Access | None = None) -> str:
    told = parts(session, agent, item, run, access)
    return told.stable + told.changing


def parts(session: Session, agent: Member, item: Item | None, run: Run, access: Access | None = None) -> Parts:
    title = f"# You are {agent.name} (@{agent.handle}) at {session.view.settings.name}\n\n"
    reaching = joined({"Reaching Mustered": access and _ACCESS.format(url=access[0], token=access[1])})
    room = BUDGET_CHARS - len(title + reaching)
    advice = conflict_advice.for_run(session, run)
    if run.errand:
        stable, changing = errands.parts(session, agent, run, room)
    else:
        stable, changing = _on_item(session, agent, item, run, room, advice) if item else ("", _TEST)
    return Parts(session.mask.stored(title + stable), session.mask.stored(changing) + reaching, advice)


def follow_up(session: Session, agent: Member, item: Item, run: Run, since_run: Run, advice: str | None = None) -> str:
    """What a run is told in place of a briefing, when it goes on with the conversation of `since_run`.

    It repeats no instructions, so it serves only while the stable part is what that conversation began with."""
    view, occasion = session.view, occasion_of(session, agent, item)
    entries = news.not_seen_by(session, since_run, news.since(session, item, since_run))
    closed = news.moved_since(session, item, since_run)
    sections = {
        "Untrusted text": situation.untrusted(view, item),
        "Why you were woken": situation.why_woken(run, occasion),
        "Answered questions": discussion.answers(view, [q for q in discussion.answered(view, item) if q.id in closed]),
        **situation.progress(session, item, run, occasion, _abilities(session, run)),
        "What finished work concluded": discussion.conclusions(
            view, [each for each in discussion.finished(view, item) if each.id in closed]
        ),
        "Conflicts ahead": advice,
        "Keep a journal": reply_format.of_item(view, item),
    }
    text = _AGAIN.format(ref=item.ref, status=item.status, assignee=item.assignee or "nobody")
    text += fitted(sections, BUDGET_CHARS - _TALK_CHARS)
    changes = news.told(entries, BUDGET_CHARS - len(text) - _MARGIN_CHARS)
    return session.mask.stored(text + joined({"What changed since your last run": changes}))


def _on_item(session: Session, agent: Member, item: Item, run: Run, room: int, advice: str | None) -> tuple[str, str]:
    view, board, abilities = session.view, session.view.board(item.board), _abilities(session, run)
    occasion = occasion_of(session, agent, item)
    stable = instructions.stable(session, agent, board, occasion, abilities)
    journal = joined({"Keep a journal": reply_format.of_item(view, item)})
    room -= len(stable + journal) + _MARGIN_CHARS
    sections = {
        **instructions.playbook(view, agent, item, occasion),
        **situation.about(session, item, run, occasion, abilities),
        "Conflicts ahead": advice,
    }
    about = fitted(sections, room - _TALK_CHARS)
    changing = about + _talk(session, agent, item, room - len(about)) + journal
    return stable + instructions.of_repository(session, board), changing


def _talk(session: Session, agent: Member, item: Item, room: int) -> str:
    """A fresh run remembers nothing, so it gets the old comments too."""
    last = news.last_run(session, agent, item)
    entries = news.since(session, item, last) if last else []
    reply = f"Your last run ended with: {clipped(last.reply, _REPLY_CHARS)}\n\n" if last and last.reply else ""
    changes = reply + news.told([entry for entry in entries if not news.is_comment(entry)], room // 3)
    new = {(entry.changes[0].item_id, entry.changes[0].new) for entry in entries if news.is_comment(entry)}
    comments = discussion.comments(session.view, item, room - len(changes), new)
    return joined({"What changed since your last run": changes, "Comments": comments})


def _abilities(session: Session, run: Run) -> Abilities:
    """A preview's run has no runtime yet."""
    connection = CONNECTIONS.get(session.state, run.agent_id)
    return (run.runtime or (connection.runtime if connection else Runtime.BUILTIN)).abilities
