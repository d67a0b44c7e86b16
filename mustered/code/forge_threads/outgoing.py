"""Sending the board's reviews and line comments to a forge, one request at a time. Nobody waits for this."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial

from mustered.code.diffs.spots import Version, commit_named
from mustered.code.forge_threads import bodies, incoming, ledgers
from mustered.code.forge_threads.ledgers import LEDGERS, WATCHED, Copy, Ledger, Resolution, Setback
from mustered.code.forges.forge import Misplaced
from mustered.code.mirrors.mirror import Mirror
from mustered.model.code import Pull
from mustered.model.errors import MusteredError, Refused
from mustered.model.forges import ForgeDiscussion, OutgoingReview
from mustered.model.frozen import frozen
from mustered.model.reviews import Remark, Side, Spot, Thread, Verdict
from mustered.model.times import instant
from mustered.rules import threads as thread_rules
from mustered.runs.reviews import verdicts
from mustered.store.session import DAEMON, Session
from mustered.store.state import repositories
from mustered.store.state.records import OPERATORS
from mustered.tracker.reviews import remarks

_PAUSE = timedelta(minutes=1)
"""Also after a request that had no answer. By then the forge lists what came of it."""
_LONGEST_PAUSE = timedelta(minutes=30)
_WATCHED_AFTER_THE_END = timedelta(minutes=10)
_TRIES_AFTER_THE_END = 100
_MOST_REQUESTS = 20
"""For one pull request in one pass, so that it keeps no other waiting."""
_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


@frozen
class _Request:
    ids: Sequence[str]
    send: Callable[[], None]
    copies: Sequence[Copy] = ()
    """What the forge has once it is sent."""
    deleted: Copy | None = None
    resolution: Resolution | None = None
    names_a_commit: bool = False


def send_all(mirror: Mirror, board: str) -> None:
    """Where nothing is owed, it asks the forge nothing. Others get their turn at the mirror after each request."""
    session, repository = mirror.session, mirror.repository.id
    for number in sorted(int(key.split()[1]) for key in WATCHED.keys(session.state) if key.startswith(repository)):
        if not _is_due(session, repositories.get_pull(session.state, repository, number)):
            continue
        for _ in range(_MOST_REQUESTS):
            with Session.open(session.workspace, DAEMON) as now, (own := Mirror.of(now, board)).held():
                pull = repositories.get_pull(now.state, repository, number)
                if not (pull and own.repository.id == repository and _send_next(own, pull)):
                    break


def _is_due(session: Session, pull: Pull | None) -> bool:
    if pull is None:
        return False
    ledger = LEDGERS.get(session.state, pull.key) or Ledger()
    owed = set(ledgers.owed(ledger, pull, remarks.of_pull(session, pull)) if incoming.item_of(session, pull) else ())
    is_left = (WATCHED.get(session.state, pull.key) or "") < instant(session.now - _WATCHED_AFTER_THE_END)
    if not pull.is_open and is_left and owed <= {e.id for e in ledger.setbacks if e.count >= _TRIES_AFTER_THE_END}:
        WATCHED.delete(session.state, pull.key)
        if not (ledger.taken or ledger.copies):
            LEDGERS.delete(session.state, pull.key)
    return not _waits(session, ledger.paused_until) and bool(owed - _held_back(session, ledger))


def _waits(session: Session, until: str) -> bool:
    now = session.workspace.clock()
    return instant(now) < until <= instant(now + _LONGEST_PAUSE)


def _held_back(session: Session, ledger: Ledger) -> set[str]:
    return {each.id for each in ledger.setbacks if _waits(session, each.until)}


def _send_next(mirror: Mirror, pull: Pull) -> bool:
    """Whether to go on. The forge is read first each time, so nothing is sent that it has already."""
    session, db = mirror.session, mirror.session.state
    try:
        session.move_on()  # It may have waited for the mirror.
        there = incoming.take_in(mirror, pull, is_thorough=False)
        ledger = LEDGERS.get(db, pull.key)
        if not (there and ledger) or _waits(session, ledger.paused_until):
            return False
        ledger = replace(ledger, paused_until="", trouble=None)
        if request := next(_Plan(mirror, pull, there, ledger).requests(), None):
            tried = tuple(dict.fromkeys((*ledger.tried, *request.ids)))
            until = instant(session.workspace.clock() + _PAUSE)
            LEDGERS.put(db, pull.key, replace(ledger, tried=tried, paused_until=until))
            ledger = _attempt(session, replace(ledger, tried=tried), request)
        LEDGERS.put(db, pull.key, ledger)
    except MusteredError as error:
        until = instant(session.workspace.clock() + _PAUSE)
        trouble = session.mask(error.message)
        LEDGERS.put(db, pull.key, replace(LEDGERS.get(db, pull.key) or Ledger(), paused_until=until, trouble=trouble))
        return False
    return request is not None


def _attempt(session: Session, ledger: Ledger, request: _Request) -> Ledger:
    earlier = {each.id: each for each in ledger.setbacks if each.id in request.ids}
    others = tuple(each for each in ledger.setbacks if each.id not in earlier)
    try:
        request.send()
    except Refused as refusal:
        count = max((each.count for each in earlier.values()), default=0)
        if isinstance(refusal, Misplaced) and request.names_a_commit:
            return replace(ledger, setbacks=(*others, *(Setback(each, None, "", count) for each in request.ids)))
        until = instant(session.now + min(_PAUSE * 2 ** min(count, 10), _LONGEST_PAUSE))
        trouble = session.mask(refusal.message)
        return replace(ledger, setbacks=(*others, *(Setback(each, trouble, until, count + 1) for each in request.ids)))
    copies = {copy.ids: copy for copy in (*ledger.copies, *request.copies) if copy != request.deleted}
    resolutions = {each.thread: each for each in filter(None, (*ledger.resolutions, request.resolution))}
    tried = tuple(each for each in ledger.tried if each not in request.ids)
    return replace(
        ledger, copies=tuple(copies.values()), resolutions=tuple(resolutions.values()), tried=tried, setbacks=others
    )


class _Plan:
    def __init__(self, mirror: Mirror, pull: Pull, there: ForgeDiscussion, ledger: Ledger) -> None:
        self._mirror, self._forge, self._pull, self._ledger = mirror, mirror.forge, pull, ledger
        self._said = remarks.of_pull(mirror.session, pull)
        self._writer = bodies.Writer(mirror.session, self._said)
        self._threads = {r.id: thread for thread, own in thread_rules.by_thread(self._said).items() for r in own}
        firsts, ids = {each.thread: each.id for each in reversed(there.comments)}, ledger.on_lines
        shared = (each for each in there.comments if ids.get(each.id) in self._threads)
        self._firsts = {self._threads[ids[each.id]]: firsts[each.thread] for each in shared}
        """For each of the board's threads that the forge has, its first comment there."""

    def requests(self) -> Iterator[_Request]:
        """In the order in which they were said. A reply waits for what it follows in its thread."""
        held = _held_back(self._mirror.session, self._ledger)
        uncopied = ledgers.uncopied(self._ledger, self._pull, self._said)
        waiting: set[str] = set()
        ready = []
        for remark in uncopied:
            thread = self._threads.get(remark.id, remark.id)
            if remark.id not in held and thread not in waiting:
                ready.append(remark)
            if remark.id in held or remark.spot:
                waiting.add(thread)
        if ready:
            first = ready[0]
            group = [each for each in ready if _group(each) == _group(first)]
            in_review = [each for each in group if self._threads.get(each.id) not in self._firsts]
            yield self._review(in_review) if in_review else self._reply(first)
        yield from (self._change(c) for c in ledgers.outdated(self._ledger, self._said) if held.isdisjoint(c.ids))
        yield from (self._turn(each) for each in ledgers.turned(self._ledger, self._said) if each.id not in held)

    def _reply(self, remark: Remark) -> _Request:
        first, body = self._firsts[self._threads[remark.id]], self._writer.line(remark.id)
        send = partial(self._forge.reply, self._pull.number, first, body)
        return _Request([remark.id], send, [self._writer.copy([remark.id], is_line=True)])

    def _review(self, group: Sequence[Remark]) -> _Request:
        """A comment that fits on no line of the forge's diff goes in the review's text, with its code."""
        review = next((each for each in group if each.verdict), None)
        misplaced = {each.id for each in self._ledger.setbacks if each.trouble is None}
        version = self._version((review or group[0]).commit) if misplaced.isdisjoint(e.id for e in group) else None
        spots = {each.id: spot for each in group if version and (spot := _in_the_diff(version, each))}
        in_text: list[str] = []
        room = bodies.MOST_CHARS
        for remark in sorted((each for each in group if each.id not in spots), key=lambda each: not each.verdict):
            room -= len(self._writer.part(remark)) + 20
            if room < 0 and in_text:  # The rest follow in another review.
                break
            in_text.append(remark.id)
        commit = version.commit if version else ""
        comments = [(spot, self._writer.line(each)) for each, spot in spots.items()]
        outgoing = OutgoingReview(commit, self._writer.review(in_text, group[0]), comments)
        if review and review.verdict and review.commit == commit:
            outgoing = replace(outgoing, verdict=review.verdict, reviewer=self._reviewer(review))
        copies = [self._writer.copy([each], is_line=True) for each in spots]
        copies += [self._writer.copy(in_text, is_line=False)] if in_text else []
        send = partial(self._forge.send_review, self._pull.number, outgoing)
        return _Request([*in_text, *spots], send, copies, names_a_commit=bool(commit))

    def _version(self, commit: str) -> Version | None:
        """The commit that was read, unless a force-push has taken that out of the pull request."""
        mirror, head = self._mirror, self._pull.head_commit
        if not (mirror.objects.has(head) and mirror.objects.has(self._pull.base_commit)):
            return None
        read = commit_named(mirror, commit)
        return Version(mirror, self._pull, read if read and mirror.objects.is_ancestor(read, head) else head)

    def _reviewer(self, review: Remark) -> str | None:
        """A commit can write any review, and give a member any login. The state vouches for both."""
        session = self._mirror.session
        member, approves = session.view.members.get(review.author), review.verdict is Verdict.APPROVED
        if not (member and OPERATORS.get(session.state, member.id)):
            return None
        is_recorded = verdicts.is_recorded(session, self._pull, review.author, review.commit, approves=approves)
        return self._forge.login_of(member) if is_recorded else None

    def _change(self, copy: Copy) -> _Request:
        """A thread's first comment is only emptied while it has replies, as on the board."""
        forge_id = copy.forge_id or ""
        if copy.is_line and copy.ids[0] not in self._threads:
            return _Request(copy.ids, partial(self._forge.delete_comment, forge_id), deleted=copy)
        body = self._writer.line(copy.ids[0]) if copy.is_line else self._writer.review(copy.ids)
        now = replace(self._writer.copy(copy.ids, is_line=copy.is_line), forge_id=forge_id)
        return _Request(copy.ids, partial(self._forge.reword, self._pull.number, forge_id, body), [now])

    def _turn(self, thread: Thread) -> _Request:
        def send() -> None:
            for found in self._forge.threads(self._pull.number):
                if found.comment == self._firsts.get(thread.id) and found.is_resolved != thread.is_resolved:
                    self._forge.resolve(found.id, resolved=thread.is_resolved)

        return _Request([thread.id], send, resolution=Resolution(thread.id, thread.is_resolved, thread.is_resolved))


def _group(remark: Remark) -> tuple[str, str]:
    """Single comments that wait together go in one review too."""
    return remark.author, remark.id if remark.verdict else remark.review or ""


def _in_the_diff(version: Version, remark: Remark) -> Spot | None:
    """A forge takes only lines that its diff shows, and a range only within one hunk."""
    spot = remark.spot and version.follow(remark.commit, remark.spot)
    if not (spot and spot.line):
        return None
    options = ("--no-ext-diff", "--no-textconv", "--no-color", "--find-renames", "-U3", "--inter-hunk-context=0")
    paths = (spot.path, version.files[spot.path])
    patch = version.mirror.attempt("diff", *options, version.base, version.commit, "--", *paths).stdout
    sides = (hunk[:2] if spot.side is Side.OLD else hunk[2:] for hunk in _HUNK.findall(patch))
    shown = (range(int(start), int(start) + int(length or 1)) for start, length in sides)
    return spot if any((spot.start_line or spot.line) in lines and spot.line in lines for lines in shown) else None
