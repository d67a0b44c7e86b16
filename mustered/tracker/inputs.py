"""Checking what a caller typed, and turning it into the value that a file stores."""

import posixpath
import re
from collections.abc import Callable, Iterable
from itertools import count
from urllib.parse import urlsplit

from mustered.files.items import written
from mustered.files.yaml_values import Bare, Value
from mustered.model import dates, input_limits, item_fields
from mustered.model.errors import Invalid, Refused
from mustered.model.item_fields import FieldKind
from mustered.model.names import one_line, optional_handle, optional_skill, optional_word
from mustered.registry import list_arguments
from mustered.store.session import Session

LOOPBACK = frozenset(("localhost", "127.0.0.1", "::1"))


def title(text: str, noun: str = "title") -> str:
    line = one_line(text)
    if not line:
        raise Invalid(f"the {noun} is empty")
    if len(line) > input_limits.TITLE_CHARS:
        raise Invalid(
            f"the {noun} is longer than {input_limits.TITLE_CHARS} characters", hint="put the rest in the description"
        )
    return line


def words(texts: Iterable[str], noun: str) -> list[str]:
    """`a, b` counts as two, as it does in a file."""
    found: dict[str, str] = {}
    for word in filter(None, map(one_line, references(texts))):
        if len(word) > input_limits.WORD_CHARS:
            raise Invalid(f"a {noun} is at most {input_limits.WORD_CHARS} characters long")
        found.setdefault(word.casefold(), word)
    return list(found.values())


def revised_words(current: Iterable[str], add: Iterable[str], remove: Iterable[str], noun: str) -> list[str]:
    kept = list(current)
    # A word that is there can be removed, even if it could not be added.
    unwanted = {word.casefold() for text in remove for word in ([text] if text in kept else words([text], noun))}
    kept += [word for word in words(add, noun) if word.casefold() not in map(str.casefold, kept)]
    return [word for word in kept if word.casefold() not in unwanted]


def skill(text: str | None) -> str | None:
    name = optional_skill(text)
    if name and not re.fullmatch(rf"\w[\w+#.-]{{0,{input_limits.WORD_CHARS - 1}}}", name):
        raise Invalid(f"“{text}” is not a skill", hint="a skill is one word, such as backend")
    return name


def skills(texts: Iterable[str]) -> list[str]:
    return [name for word in words(texts, "skill") if (name := skill(word))]


def assignee(session: Session, text: str | None) -> str | None:
    handle = optional_handle(text)
    if not handle:
        return None
    return session.actor.handle if handle == "me" else session.view.member(handle).handle


def due(session: Session, text: str | None) -> Value:
    typed = optional_word(text)
    return Bare(dates.read(typed, session.local_now, dates.Toward.FUTURE).day.isoformat()) if typed else None


def milestone(session: Session, board: str, text: str | None) -> str | None:
    typed = optional_word(text)
    return session.view.milestone(board, typed).name if typed else None


def item_field(session: Session, board: str, key: str, text: str) -> Value:
    """For any plain field of an item on that board."""
    field = item_fields.PLAIN[key]
    if key == "skill":
        return skill(text)
    if key == "milestone":
        return milestone(session, board, text)
    if field.kind is FieldKind.DAY:
        return due(session, text)
    if field.kind is FieldKind.WORDS:
        return words([optional_word(text) or ""], field.noun)
    if field.kind is FieldKind.WORD and len(text := one_line(text)) > input_limits.WORD_CHARS:
        raise Invalid(f"the {field.noun} is at most {input_limits.WORD_CHARS} characters long")
    return written(field, field.read(text))


def references(texts: Iterable[str]) -> list[str]:
    parts = (part.strip() for text in texts for element in list_arguments.elements(text) for part in element.split(","))
    return [part for part in parts if part]


def name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,29}", text.lower()):
        raise Invalid(f"“{text}” is not a name", hint="use up to 30 letters, digits and hyphens")
    return text.lower()


def free_name(stem: str, is_free: Callable[[str], bool]) -> str:
    """The first of `stem`, `stem-2`, `stem-3` that is free."""
    return next(filter(is_free, (f"{stem}-{n}" if n > 1 else stem for n in count(1))))


def secret(text: str) -> str:
    """It goes into a header, so it is one line of ASCII. The error never repeats it."""
    if not re.fullmatch(r"[ -~]{0,8000}", text.strip()):
        raise Invalid("the secret holds a line break or an unusual character, or is too long", hint="copy it again")
    return text.strip()


def shell_command(text: str, noun: str) -> str:
    """What is shown of it must be all that runs, so it is one line, and every character of it can be seen."""
    command = text.strip()
    if len(command) > input_limits.COMMAND_CHARS:
        raise Invalid(f"{noun} is longer than {input_limits.COMMAND_CHARS} characters", hint="put it in a script")
    if "\n" in command:
        raise Invalid(f"{noun} has more than one line", hint="join the lines with &&, or put them in a script")
    if unseen := next((each for each in command if not each.isprintable() and each != "\t"), None):
        raise Invalid(f"{noun} holds the invisible character U+{ord(unseen):04X}", hint="type it again")
    return command


def shell_commands(texts: Iterable[str], noun: str) -> tuple[str, ...]:
    commands = tuple(dict.fromkeys(filter(None, (shell_command(text, f"a {noun}") for text in texts))))
    if len(commands) > input_limits.COMMANDS:
        raise Invalid(f"there can be at most {input_limits.COMMANDS} {noun}s", hint="put several in one script")
    return commands


def url(text: str | None, *, gets_secret: bool) -> str:
    try:
        address = urlsplit(text or "")
        is_web = address.scheme in ("http", "https") and address.hostname and address.port != 0
    except ValueError:
        is_web = False
    if not (text and is_web) or re.search(r"[\s\x00-\x1f]", text):
        raise Invalid(f"“{text or ''}” is not a URL", hint="start it with https://")
    if address.username or address.password:
        raise Invalid("the URL holds a password, which anyone could then see", hint="give the credential separately")
    if gets_secret and address.scheme != "https" and not is_loopback(text):
        raise Invalid(f"a secret sent to {text} could be read on the way", hint="use https://, or http://127.0.0.1")
    return text


def require_same_host(old: str, new: str, noun: str) -> None:
    """For an edit that keeps a stored secret. Whoever may edit need not be someone who knows it."""
    ports = {"http": 80, "https": 443}
    origins = {(each.scheme, each.hostname, each.port or ports[each.scheme]) for each in map(urlsplit, (old, new))}
    if len(origins) > 1:
        raise Refused(
            f"the stored {noun} is for {urlsplit(old).netloc}, and is not sent to another host",
            hint=f"give the {noun} for {urlsplit(new).netloc} along with it",
        )


def git_url(text: str, *, gets_secret: bool = False) -> str:
    """Git reads other forms too, and some of those name a program to run."""
    if re.fullmatch(r"(?:ssh://)?(?:\w[\w.-]*@)?\w[\w.-]*(?::(?![:-]|//)|(?<=\w)/)[\w./~+@%:-]+", text) and ":" in text:
        found = text
    elif text.startswith(("/", "file:///")):
        found = posixpath.normpath(text.removeprefix("file://")).removesuffix("/.git")
    elif text.startswith(("http://", "https://")):
        url(re.sub(r"(?<=://)[\w.-]{1,30}@", "", text, count=1), gets_secret=gets_secret)
        return text.rstrip("/")
    else:
        raise Invalid("that is not a repository's address", hint="give an https:// or ssh URL, or a full path")
    if gets_secret:
        raise Invalid("a token is for a repository that is reached over HTTPS")
    return found


def is_loopback(address: str) -> bool:
    return urlsplit(address).hostname in LOOPBACK
