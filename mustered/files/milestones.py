"""A milestone's file."""

from mustered.files import layouts
from mustered.files.document import Document
from mustered.files.errors import at_line, refuse_keys, refuse_typos
from mustered.files.items import titled
from mustered.files.paths import Place
from mustered.model.item_fields import parse_day
from mustered.model.milestones import Milestone
from mustered.model.names import one_line


def read_milestone(place: Place, doc: Document) -> Milestone:
    """With no `title`, its opening heading or else its file's name serves."""
    refuse_typos(doc.lines, layouts.MILESTONE.order)
    if "due" not in doc.lines:
        refuse_keys(doc.lines, dict.fromkeys(("due_date", "due_on", "deadline"), "did you mean due?"))
    with at_line(doc.lines.get("due", 1)):
        due = parse_day(doc.text("due") or "")
    name, doc = place.key.partition("/")[2], titled(doc)
    return Milestone(place.board, name, one_line(doc.text("title") or name), due, doc.body)
