"""The text that stands for the board's remarks on a forge.

Its first line is a hidden mark that names them. So a copy is known after a crash, and to a new leader."""

import re
from collections.abc import Sequence

from mustered.code.forge_threads.ledgers import Copy, digest_of
from mustered.files.mentions import mentions
from mustered.model.forges import ForgeComment, ForgeRemark
from mustered.model.markdown import inert
from mustered.model.names import fence_for
from mustered.model.reviews import Remark, Verdict, where
from mustered.rules import threads as thread_rules
from mustered.store.session import Session

MOST_CHARS = 65_000
_QUOTED_CHARS = 2000
_MARK = re.compile(r"<!-- mustered ([a-z0-9]{10})((?: [\w-]+)*) -->")
_DID = {Verdict.APPROVED: "approved", Verdict.CHANGES_REQUESTED: "requested changes", Verdict.COMMENTED: "reviewed"}
_DELETED = "_This comment was deleted in Mustered._"


def copy_in(remark: ForgeRemark) -> Copy | None:
    """A stranger's mark counts for nothing."""
    found = _MARK.match(remark.body) if remark.is_writer or remark.is_bot else None
    return Copy(tuple(found[2].split()), found[1], isinstance(remark, ForgeComment), remark.id) if found else None


class Writer:
    def __init__(self, session: Session, said: Sequence[Remark]) -> None:
        self._session = session
        self._by_id = {remark.id: remark for remark in said}
        self._starts = {r.id: own[0] for own in thread_rules.by_thread(said).values() for r in own}

    def copy(self, ids: Sequence[str], *, is_line: bool) -> Copy:
        return Copy(tuple(ids), digest_of(map(self._by_id.get, ids)), is_line)

    def line(self, remark_id: str) -> str:
        remark = self._by_id[remark_id]
        text = f"{self._name(remark)} in Mustered:\n\n{self._text(remark)}" if remark.text else _DELETED
        return self._marked([remark_id], text)

    def review(self, ids: Sequence[str], first: Remark | None = None) -> str:
        """`first` names the author where all of the comments are on lines, and they came without a review."""
        parts = [
            self.part(remark) for remark in map(self._by_id.get, ids) if remark and (remark.text or remark.verdict)
        ]
        alone = f"{self._name(first)} commented in Mustered." if first else _DELETED
        return self._marked(ids, "\n\n---\n\n".join(parts) or alone)

    def part(self, remark: Remark) -> str:
        name, text = self._name(remark), self._text(remark)
        if remark.verdict:
            commit = f" at {remark.commit[:10]}" * bool(remark.commit)
            return f"{name} {_DID[remark.verdict]}{commit} in Mustered.\n\n{text}".strip()
        start = self._starts[remark.id]
        if not (spot := start.spot):
            return f"{name} replied in Mustered:\n\n{text}"
        place, code = inert(where(spot.path, spot.side, spot.start_line, spot.line)), spot.code[:_QUOTED_CHARS]
        quote = f"{fence_for(code)}\n{code}\n{fence_for(code)}\n\n" if code else ""
        did = "commented" if remark is start else "replied"
        return f"{name} {did} on {place} at {start.commit[:10] or 'an earlier commit'} in Mustered:\n\n{quote}{text}"

    def _marked(self, ids: Sequence[str], text: str) -> str:
        mark = " ".join(["<!-- mustered", self.copy(ids, is_line=False).digest, *ids, "-->"])
        return f"{mark}\n\n{self._session.mask.stored(text)}"

    def _name(self, remark: Remark) -> str:
        member = self._session.view.members.get(remark.author)
        return f"**{inert(member.name if member else remark.author)}**" + " (an agent)" * remark.is_agent

    def _text(self, remark: Remark) -> str:
        """On the forge, a member's handle is some other person's login."""
        text = remark.text
        for handle in mentions(text) & self._session.view.members.keys():
            text = re.sub(rf"(?i)(?<![\w`@./-])@(?={re.escape(handle)}(?![\w/-]))", "@\N{ZERO WIDTH SPACE}", text)
        return text
