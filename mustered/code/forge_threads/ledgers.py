"""What a pull request's forge and the board have of each other's remarks, and so what the forge still lacks.

A remark is changed and deleted where it was written, and the other side follows. Either side resolves a thread."""

from collections.abc import Iterable, Sequence

from mustered.model.code import Pull
from mustered.model.errors import Refused
from mustered.model.frozen import frozen
from mustered.model.members import is_stranger
from mustered.model.names import new_id
from mustered.model.reviews import Remark, Thread, Verdict
from mustered.model.times import instant
from mustered.rules import threads as thread_rules
from mustered.store.session import Session
from mustered.store.state.records import Table
from mustered.tracker.reviews import remarks


@frozen
class Taken:
    """A forge's remark that came to the board. It does not come again, whatever becomes of its file."""

    id: str
    forge_id: str
    digest: str
    is_line: bool


@frozen
class Copy:
    """A line comment on the forge, or a review's text there, which may hold comments that fit on no line."""

    ids: tuple[str, ...]
    digest: str
    is_line: bool
    forge_id: str | None = None
    """None until the forge has listed it."""


@frozen
class Resolution:
    """Whether a thread was resolved on each side when they were last compared."""

    thread: str
    here: bool = False
    there: bool = False


@frozen
class Setback:
    """The forge refused a remark. That holds no other back."""

    id: str
    trouble: str | None
    """None where only its place was refused. It then goes in its review's text."""
    until: str = ""
    count: int = 0


@frozen
class Ledger:
    taken: tuple[Taken, ...] = ()
    copies: tuple[Copy, ...] = ()
    resolutions: tuple[Resolution, ...] = ()
    verdicts: tuple[tuple[str, ...], ...] = ()
    """Each writer's last one on the forge, as their login, its id, the verdict and the commit."""
    tried: tuple[str, ...] = ()
    """The remarks of requests that had no answer."""
    setbacks: tuple[Setback, ...] = ()
    paused_until: str = ""
    trouble: str | None = None
    checked: str = ""
    """When the forge was last asked for all that no list of changes tells of."""
    delivery: str | None = None
    """The last webhook about reviews by then."""

    @property
    def on_lines(self) -> dict[str, str]:
        """The id of each remark that is a line comment on the forge, by its id there."""
        copied = {each.forge_id: each.ids[0] for each in self.copies if each.is_line and each.forge_id}
        return copied | {each.forge_id: each.id for each in self.taken if each.is_line}


@frozen
class Unsent:
    forge: str
    ids: Sequence[str]
    """The comments, reviews and threads that were written, changed, deleted or resolved here, and not yet there."""
    trouble: str | None
    """Why the last try failed. It is tried again."""


LEDGERS = Table("forge threads", Ledger)
WATCHED = Table("forge threads watched", str)
"""The pull requests that may have something to send, each with when it was last put here."""


def watch(session: Session, pull: Pull) -> None:
    if pull.url:
        WATCHED.put(session.state, pull.key, instant(session.now))


def refuse_taken(pull: Pull, remark: Remark) -> None:
    """The shared credential must not change what stands on the forge under a person's own name."""
    if remark.forge_id and pull.url and pull.is_open and remark.pull == pull.number:
        raise Refused(f"that was written at {pull.url}", hint="change or delete it there, and the board follows")


def unsent(session: Session, pull: Pull, forge: str) -> Unsent | None:
    """From the board and the state alone."""
    if not pull.url:
        return None
    ledger = LEDGERS.get(session.state, pull.key) or Ledger()
    if not (ids := owed(ledger, pull, remarks.of_pull(session, pull))):
        return None
    refusals = (each.trouble for each in ledger.setbacks if each.trouble and each.id in ids)
    return Unsent(forge, ids, ledger.trouble or next(refusals, None))


def owed(ledger: Ledger, pull: Pull, said: Sequence[Remark]) -> list[str]:
    changed = (each for copy in outdated(ledger, said) for each in copy.ids)
    new, threads = (each.id for each in uncopied(ledger, pull, said)), (each.id for each in turned(ledger, said))
    return list(dict.fromkeys((*new, *threads, *changed)))


def uncopied(ledger: Ledger, pull: Pull, said: Sequence[Remark]) -> list[Remark]:
    """A thread that goes on from an earlier pull request brings only what is new."""
    known = {*(each.id for each in ledger.taken), *(each for copy in ledger.copies for each in copy.ids)}
    return [
        remark
        for remark in said
        if (remark.text or remark.verdict not in (None, Verdict.COMMENTED))
        and not (remark.id in known or remark.forge_id or is_stranger(remark.author))
        and (remark.pull == pull.number if remark.pull else remark.created[:19] >= pull.opened[:19])
        and remark.repository in ("", pull.repository)
    ]


def outdated(ledger: Ledger, said: Sequence[Remark]) -> list[Copy]:
    by_id = {remark.id: remark for remark in said}
    return [copy for copy in ledger.copies if copy.forge_id and copy.digest != digest_of(map(by_id.get, copy.ids))]


def turned(ledger: Ledger, said: Sequence[Remark]) -> list[Thread]:
    """The threads on the forge that were resolved or reopened here."""
    on_lines, was = set(ledger.on_lines.values()), {each.thread for each in ledger.resolutions if each.here}
    shared = {thread for thread, own in thread_rules.by_thread(said).items() if any(r.id in on_lines for r in own)}
    return [each for each in thread_rules.threads(said) if each.id in shared and each.is_resolved != (each.id in was)]


def digest_of(copied: Iterable[Remark | None]) -> str:
    return digest(*(remark.text if remark else "\0" for remark in copied))


def digest(*texts: str) -> str:
    return new_id(10, source=repr(texts).encode())
