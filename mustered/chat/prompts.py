"""What the chat agent is asked. The parts are bounded so that together they fit in a briefing."""

import json
import re

from mustered.chat import skills
from mustered.rules.change_descriptions import shorten
from mustered.store.session import Session
from mustered.store.state import chat_threads
from mustered.store.state.chat_threads import Turn

MESSAGE_CHARS = 12_000
_PROMPT_CHARS = 35_000
_HISTORY_CHARS = 16_000
_HISTORY_TURNS = 40
_EARLIER_MESSAGE_CHARS = 4000
_CATALOG_CHARS = 12_000
_DIRECT = re.compile(r"/(\w[\w+#.-]*?)[.,:]?(?:\s|$)")

_CHATTING = "You are chatting with {author}. Reply in Markdown, briefly. You can do only what your own role allows."
_SCHEDULED = "A schedule started this, and nobody is there to ask. Your reply is the result that the team reads."
_CHOOSE = """\
If one of these skills fits the message, pick the best, load it with `run_skill` and follow it. \
Otherwise answer by yourself."""


def named_skill(text: str) -> str | None:
    """The skill in a leading `/name`. A path such as /etc/hosts names none."""
    return found[1] if (found := _DIRECT.match(text)) else None


def prompt(session: Session, turn: Turn) -> str:
    name = named_skill(turn.text)
    guidance = _instructions(session, name) if name else _catalog(session)
    if turn.thread_id is None:
        return f"{_SCHEDULED}\n\n{guidance}"
    room = min(_HISTORY_CHARS, _PROMPT_CHARS - len(guidance) - len(turn.text))
    history = _history(session, turn.thread_id, turn.number, room)
    message = f"### The message from {turn.author}\n\n{turn.text}"
    return "\n\n".join(filter(None, (_CHATTING.format(author=turn.author), guidance, history, message)))


def _instructions(session: Session, name: str) -> str:
    loaded = skills.run_skill(session, name)
    parts = [f"### Follow the skill {loaded.skill}", loaded.text]
    parts += [f"(It goes on: call `run_skill` with start={loaded.next}.)"] if loaded.next else []
    parts += [f"`run_skill` loads its other files: {shorten(', '.join(loaded.files), 1500)}"] if loaded.files else []
    return "\n\n".join(parts)


def _catalog(session: Session) -> str:
    """Where there are very many, the descriptions give way before the names do."""
    playbooks = skills.list_playbooks(session).items
    lines = [f"- {each.name}: {each.description}" for each in playbooks]
    if sum(map(len, lines)) > _CATALOG_CHARS:
        room = _CATALOG_CHARS // len(lines)
        lines = [shorten(line, max(room, len(each.name) + 4)) for line, each in zip(lines, playbooks, strict=True)]
    return f"### Skills\n\n{_CHOOSE}\n\n" + "\n".join(lines)[: _CATALOG_CHARS + 4000] if lines else ""


def _history(session: Session, thread_id: str, before: int | None, room: int) -> str:
    """As JSON, so that no message can pass itself off as someone else's."""
    earlier = chat_threads.latest_turns(session.state, thread_id, _HISTORY_TURNS, before)
    said = [pair for turn in earlier for pair in ((turn.author, turn.text), ("you", turn.reply)) if pair[1]]
    lines: list[str] = []
    for who, text in reversed(said):
        kept = text if len(text or "") <= _EARLIER_MESSAGE_CHARS else f"{text:.{_EARLIER_MESSAGE_CHARS}}… (cut)"
        line = json.dumps({"from": who, "text": kept}, ensure_ascii=False)
        if (room := room - len(line)) < 0:
            break
        lines.insert(0, line)
    return "### The latest messages in this thread, oldest first\n\n" + "\n".join(lines) if lines else ""
