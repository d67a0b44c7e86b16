"""Two people edit one text. Their edits are merged, or the second is refused with the marked difference."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from mustered.files.document import clean_body
from mustered.model.errors import Conflict
from mustered.model.frozen import frozen
from mustered.registry.action import Doc, Json

if TYPE_CHECKING:
    from mustered.store.git.text_merge import Part

Was = Annotated[str | None, Doc("The text that you started from. Changes made since then are merged.", tool=False)]
WasTitle = Annotated[str | None, Doc("The title that you started from. A change since then is a conflict.", tool=False)]
WasName = Annotated[str | None, Doc("The name that you started from. A change since then is a conflict.", tool=False)]


@frozen
class Edit:
    wanted: str | None
    """None leaves the text alone."""
    was: str | None
    """What its author started from. None overwrites."""
    now: str


def merged(subject: str, **edits: Edit) -> list[str | None]:
    """What to store for each edit, which goes by its argument's name. One conflict tells of all that clash."""
    results: list[str | None] = []
    texts, told = [], []
    for field, edit in edits.items():
        if edit.wanted is None or edit.was is None or clean_body(edit.was) == clean_body(edit.now):
            results.append(edit.wanted)
            continue
        from mustered.store.git import text_merge  # It loads pygit2, which a plain read does without.

        parts = text_merge.parts(*map(clean_body, (edit.was, edit.now, edit.wanted)))
        results.append(text_merge.joined(parts, mine=True))
        if clashing := [part for part in parts if part.clashes]:
            texts.append({"field": field, "now": edit.now, "parts": list(map(_shape, parts))})
            told += [f"The {field} is now:\n{_quoted(p.theirs)}\n\nYou wrote:\n{_quoted(p.mine)}" for p in clashing]
    if texts:
        message = "\n\n".join((f"someone changed the same lines of {subject} meanwhile.", *told))
        raise Conflict(message, hint="read it again, and make your change to that text", texts=texts)
    return results


def _quoted(lines: Sequence[str]) -> str:
    return "\n".join(lines) or "(nothing)"


def _shape(part: "Part") -> Json:
    from mustered.store.git.text_merge import marked

    if not part.clashes:
        return {"lines": part.mine}
    theirs, mine = marked(part)
    return {"theirs": {"lines": part.theirs, "marked": theirs}, "mine": {"lines": part.mine, "marked": mine}}
