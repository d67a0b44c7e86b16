"""A milestone's file."""

from mustered.files import layouts
from mustered.files.document import Document
from mustered.files.errors import Unreadable, refuse_typos
from mustered.files.items import parse_due, titled
from mustered.files.paths import Place
from mustered.model.errors import Invalid
from mustered.model.milestones import Milestone
from mustered.model.names import one_line


def read_milestone(place: Place, doc: Document) -> Milestone:
    """With no `title`, its opening heading or else its file's name serves."""
    refuse_typos(doc.lines, layouts.MILESTONE.order)
    for key in ("due_date", "due_on", "deadline"):
        if key in doc.lines and "due" not in doc.lines:
            raise Unreadable(doc.lines[key], f"“{key}” is not a key", "did you mean due?")
    written = doc.text("due")
    try:
        due = parse_due(written or "")
    except Invalid as error:
        raise Unreadable(doc.lines["due"], error.message, error.hint or "") from None
    name, doc = place.key.partition("/")[2], titled(doc)
    return Milestone(place.board, name, one_line(doc.text("title") or name), due, doc.body)
