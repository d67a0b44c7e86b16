"""A forge's reviews and line comments, committed to the board. It expects the mirror to be held."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from mustered.code.diffs.spots import Version
from mustered.code.forge_threads import bodies, ledgers
from mustered.code.forge_threads.ledgers import LEDGERS, WATCHED, Ledger, Resolution, Taken
from mustered.code.forges.forge import Forge
from mustered.code.mirrors.mirror import Mirror
from mustered.files.document import clean_body
from mustered.model.code import Pull
from mustered.model.errors import Invalid, NotFound, Refused
from mustered.model.forges import ForgeComment, ForgeDiscussion, ForgeRemark, ForgeReview, ForgeThread
from mustered.model.items import Item
from mustered.model.names import new_id
from mustered.model.reviews import Remark, Spot, Verdict
from mustered.model.times import instant
from mustered.rules import line_following
from mustered.rules import threads as thread_rules
from mustered.rules.review_descriptions import did
from mustered.runs.reviews import verdicts
from mustered.store import workspace_discovery
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON, Session
from mustered.store.state import code_news, repositories
from mustered.store.transaction import Transaction
from mustered.tracker.reviews import remarks

_BETWEEN_CHECKS = timedelta(minutes=4)


def follow(mirror: Mirror, pull: Pull, *, has_changed: bool) -> None:
    """An edit, a deletion or a resolved thread may not count as a change of the pull request."""
    session, ledger = mirror.session, LEDGERS.get(mirror.session.state, pull.key)
    is_recent = ledger and instant(session.now - _BETWEEN_CHECKS) < ledger.checked <= instant(session.now)
    has_webhook = ledger and ledger.delivery != mirror.forge.last_webhook(about_reviews=True)
    is_thorough = bool(not ledger or has_webhook or ((ledger.taken or ledger.copies) and not is_recent))
    if has_changed or is_thorough:
        take_in(mirror, pull, is_thorough=is_thorough)


def item_of(session: Session, pull: Pull) -> Item | None:
    """A release's remarks go to the task that asks for its approval."""
    ids = repositories.items_of(session.state, pull, approves=pull.is_release)
    return next((item for each in ids for item in session.view.matching(each)), None)


def take_in(mirror: Mirror, pull: Pull, *, is_thorough: bool) -> ForgeDiscussion | None:
    """The mirror's session moves on to the board with them, so that no merge passes what has just come."""
    session, forge = mirror.session, mirror.forge
    if not (pull.url and (item := item_of(session, pull))):
        return None
    before = LEDGERS.get(session.state, pull.key)
    ledger, delivery = before or Ledger(), forge.last_webhook(about_reviews=True)
    if is_thorough:
        ledger = replace(ledger, checked=instant(session.now), delivery=delivery)
    there = forge.discussion(pull.number)
    if there.reviews or there.comments or ledger.taken:
        main = session.workspace if session.on_main else workspace_discovery.main_line(session.workspace)
        intake = _Intake(mirror, pull, item, there, ledger)
        if Session.run(main, DAEMON, lambda now: intake.prepare(now, forge, is_thorough=is_thorough)):
            ledger = Transaction.run(main, DAEMON, intake.write)
        else:
            ledger = intake.ledger
        session.move_on()
    with atomic(session.state):
        if (ledger := _with_verdicts(mirror, pull, item, there, ledger)) != before:
            LEDGERS.put(session.state, pull.key, ledger)
        if pull.is_open and not WATCHED.get(session.state, pull.key):
            ledgers.watch(session, pull)
    return there


class _Intake:
    """All that needs the network is asked first, since the write holds the board."""

    def __init__(self, mirror: Mirror, pull: Pull, item: Item, there: ForgeDiscussion, ledger: Ledger) -> None:
        self._mirror, self._pull, self._item, self._there, self.ledger = mirror, pull, item, there, ledger
        self._listed: dict[str, ForgeRemark] = {each.id: each for each in (*there.comments, *there.reviews)}
        self._new: list[ForgeRemark] = []
        self._changed: list[Taken] = []
        self._gone: list[Taken] = []
        self._threads: Sequence[ForgeThread] = ()
        self._spots: dict[str, Spot] = {}

    def prepare(self, session: Session, forge: Forge, *, is_thorough: bool) -> bool:
        """Whether there is anything to write."""
        said = remarks.of_pull(session, self._pull)
        ledger = self.ledger = _with_copies(self.ledger, self._listed, said)
        known = {each.forge_id for each in ledger.taken} | {each.forge_id for each in ledger.copies}
        fresh = (each for each in self._listed.values() if each.id not in known and each.is_writer)
        was_told = _told_as_comments(session, self._pull, self._item)
        self._new = [each for each in fresh if _says_something(each) and not (bodies.copy_in(each) or was_told(each))]
        self._new.sort(key=lambda each: each.time)
        for taken in ledger.taken:
            if found := self._listed.get(taken.forge_id):
                self._changed += [taken] * (found.is_writer and _digest(found) != taken.digest)
            elif taken.is_line and not forge.has_comment(taken.forge_id):
                self._gone.append(taken)
        comments = [each for each in self._new if isinstance(each, ForgeComment)]
        if comments or (is_thorough and ledger.on_lines):
            self._threads = forge.threads(self._pull.number)
            self.ledger = replace(ledger, checked=instant(session.now))
        versions = {commit: Version(self._mirror, self._pull, commit) for commit in {each.commit for each in comments}}
        self._spots = {each.id: _spot(versions[each.commit], each) for each in comments}
        return bool(self._new or self._changed or self._gone or self._turned(ledger, said))

    def write(self, tx: Transaction) -> Ledger:
        ledger, pull = self._add(tx), self._pull
        said = {remark.id: remark for remark in remarks.of_pull(tx, pull)}
        taken = {each.forge_id: each for each in ledger.taken}
        for each in self._changed:
            found = self._listed[each.forge_id]
            with suppress(Refused):  # Its file cannot be read just now, which is a problem that people are told of.
                if remark := said.get(each.id):
                    self._reword(tx, remark, found)
                taken[each.forge_id] = replace(each, digest=_digest(found))
        for each in self._gone:
            with suppress(Refused):
                if remark := said.get(each.id):
                    remarks.remove(tx, remark)
                    tx.say(self._item.ref, f"{remark.author} deleted a comment on {self._mirror.forge.name}")
                del taken[each.forge_id]
        return self._resolve(tx, replace(ledger, taken=tuple(taken.values())))

    def _add(self, tx: Transaction) -> Ledger:
        """A remark's id follows from the forge's, so neither a crash nor a new leader brings it twice."""
        said = remarks.of_pull(tx, self._pull)
        reviews = {each.id for each in self._new} | {each.forge_id for each in said}
        taken = [Taken(self._id(e.id), e.id, _digest(e), isinstance(e, ForgeComment)) for e in self._new]
        ledger = replace(self.ledger, taken=(*self.ledger.taken, *taken))
        starts, present, added = self._starts(ledger, said), {remark.id for remark in said}, []
        for each in (each for each in self._new if self._id(each.id) not in present):
            remark = replace(self._remark(tx, self._id(each.id), each.author), text=_text(tx, each), forge_id=each.id)
            remark = replace(remark, created=each.time, commit=each.commit)
            if isinstance(each, ForgeReview):
                remark = replace(remark, verdict=each.verdict or Verdict.COMMENTED)
            elif isinstance(each, ForgeComment):
                if each.review and each.review in reviews:
                    remark = replace(remark, review=self._id(each.review))
                if start := starts.get(each.thread):
                    remark = replace(remark, thread=start.thread_id, item_id=start.item_id)
                else:
                    remark = starts[each.thread] = replace(remark, spot=self._spots[each.id])
            added.append(remark)
        self._commit(tx, added)
        return ledger

    def _reword(self, tx: Transaction, remark: Remark, found: ForgeRemark) -> None:
        """A dismissed review keeps its words, and no longer asks for anything."""
        remarks.reword(tx, remark, _text(tx, found))
        if isinstance(found, ForgeReview):
            tx.edit(remark.file, {"verdict": found.verdict or Verdict.COMMENTED})
        tx.say(self._item.ref, f"follow a change on {self._mirror.forge.name} to what {remark.author} wrote")

    def _resolve(self, tx: Transaction, ledger: Ledger) -> Ledger:
        """A stranger may resolve a thread of their own pull request, and so may a bot. That settles nothing here."""
        said = remarks.of_pull(tx, self._pull)
        resolutions, added = {each.thread: each for each in ledger.resolutions}, []
        resolved = {thread.id for thread in thread_rules.threads(said) if thread.is_resolved}
        for start, found in self._turned(ledger, said):
            thread = start.thread_id or ""
            resolution = replace(resolutions.get(thread) or Resolution(thread), there=found.is_resolved)
            if found.resolved_by or not found.is_resolved:
                resolution = replace(resolution, here=found.is_resolved)
                if (thread in resolved) != found.is_resolved:
                    remark = self._remark(tx, new_id(), found.resolved_by)
                    added.append(replace(remark, item_id=start.item_id, thread=thread, resolved=found.is_resolved))
            resolutions[thread] = resolution
        self._commit(tx, added)
        return replace(ledger, resolutions=tuple(resolutions.values()))

    def _turned(self, ledger: Ledger, said: Sequence[Remark]) -> list[tuple[Remark, ForgeThread]]:
        """The threads that were resolved or reopened on the forge, each with its start on the board."""
        starts, was = self._starts(ledger, said), {each.thread for each in ledger.resolutions if each.there}
        by_comment = {each.id: starts.get(each.thread) for each in self._there.comments}
        pairs = ((by_comment.get(found.comment), found) for found in self._threads)
        return [(start, found) for start, found in pairs if start and found.is_resolved != (start.thread_id in was)]

    def _starts(self, ledger: Ledger, said: Sequence[Remark]) -> dict[str, Remark]:
        """The start of the board's thread, for each of the forge's that has one."""
        starts, ids = {r.id: own[0] for own in thread_rules.by_thread(said).values() for r in own}, ledger.on_lines
        return {each.thread: start for each in self._there.comments if (start := starts.get(ids.get(each.id, "")))}

    def _commit(self, tx: Transaction, added: Sequence[Remark]) -> None:
        for remark in remarks.add(tx, *added) if added else ():
            tx.say(self._item.ref, f"{remark.author} {did(remark)}")

    def _remark(self, tx: Transaction, remark_id: str, login: str | None) -> Remark:
        """A forge does not tell who reopened a thread."""
        forge = self._mirror.forge
        author = _author(tx, forge, login) if login else f"someone@{forge.name}".lower()
        return replace(remarks.new(tx, self._item, self._pull), id=remark_id, author=author, is_agent=False)

    def _id(self, forge_id: str) -> str:
        return new_id(source=f"{self._pull.key} {forge_id}".encode())


def _with_copies(ledger: Ledger, listed: dict[str, ForgeRemark], said: Sequence[Remark]) -> Ledger:
    """A mark that names nothing of this board's is another workspace's."""
    copies, own = {copy.ids: copy for copy in ledger.copies}, {*(remark.id for remark in said), *ledger.tried}
    paired = {each for copy in ledger.copies if copy.forge_id for each in copy.ids}
    for copy in filter(None, map(bodies.copy_in, listed.values())):
        if paired.isdisjoint(copy.ids) and (copy.ids in copies or not own.isdisjoint(copy.ids)):
            copies[copy.ids] = copy
            paired.update(copy.ids)
    tried = tuple(each for each in ledger.tried if each not in paired)
    trouble = ledger.trouble if tried == ledger.tried else None  # Only its reply was lost.
    return replace(ledger, copies=tuple(copies.values()), tried=tried, trouble=trouble)


def _with_verdicts(mirror: Mirror, pull: Pull, item: Item, there: ForgeDiscussion, ledger: Ledger) -> Ledger:
    """Each writer's last verdict stands, as on the forge. It is recorded once, from the forge's own answer."""
    session, copied = mirror.session, {copy.forge_id for copy in ledger.copies}
    own = (each for each in there.reviews if each.is_writer and not (each.id in copied or bodies.copy_in(each)))
    latest = {each.author: each for each in own if each.verdict is not Verdict.COMMENTED}
    now = tuple((login, each.id, each.verdict or "", each.commit) for login, each in latest.items())
    for login, _, verdict, commit in set(ledger.verdicts) - set(now):
        who = _author(session, mirror.forge, login)
        verdicts.withdraw(session, pull, who, commit, approves=verdict == Verdict.APPROVED)
    for login, *_ in set(now) - set(ledger.verdicts) if pull.is_open else ():
        review, who = latest[login], _author(session, mirror.forge, login)
        if review.verdict is Verdict.APPROVED:
            verdicts.record_approval(session, pull, who, review.commit, review.time)
        elif review.verdict and not _told_as_comments(session, pull, item)(review):
            verdicts.record_request(session, pull, who, review.commit)
    return replace(ledger, verdicts=now)


def _told_as_comments(session: Session, pull: Pull, item: Item) -> Callable[[ForgeRemark], bool]:
    """Mustered 0.1.0 told an item of each in a comment, whose id follows from the key of its news."""
    comments = {comment.id for comment in session.view.comments(item.id)}

    def was_told(remark: ForgeRemark) -> bool:
        key = f"{pull.repository} #{pull.number} said {remark.id} {item.id}"
        return new_id(source=key.encode()) in comments or bool(code_news.count(session.state, key))

    return was_told


def _says_something(remark: ForgeRemark) -> bool:
    """A single line comment comes in a review that has no words."""
    has_verdict = isinstance(remark, ForgeReview) and remark.verdict not in (None, Verdict.COMMENTED)
    return has_verdict or bool(remark.body.strip())


def _author(session: Session, forge: Forge, login: str) -> str:
    people = (member for member in session.view.members.values() if not member.is_agent)
    known = (member.handle for member in people if (forge.login_of(member) or "").lower() == login.lower())
    return next(known, f"{login}@{forge.name}".lower())


def _text(session: Session, remark: ForgeRemark) -> str:
    text = remark.body.encode(errors="replace").decode().replace("\0", "\N{REPLACEMENT CHARACTER}")
    return clean_body(session.mask(text))


def _digest(remark: ForgeRemark) -> str:
    return ledgers.digest(remark.body, str(remark.verdict if isinstance(remark, ForgeReview) else ""))


def _spot(version: Version, comment: ForgeComment) -> Spot:
    """Where the mirror lacks its commit, as after a force-push, the forge's own quote stands."""
    spot, mirror = comment.spot, version.mirror
    if version.commit and mirror.objects.has(version.commit):
        with suppress(Invalid, NotFound):
            return version.spot(spot.path, spot.side, spot.start_line, spot.line)
    return replace(spot, code=line_following.quote(spot.code.split("\n"), mirror.session.mask))
