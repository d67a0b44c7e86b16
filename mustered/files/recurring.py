"""A recurring file."""

from mustered.files.document import Document
from mustered.files.fields import Layout
from mustered.files.paths import Place
from mustered.model.recurring import Recurring

LAYOUT = Layout()


def read_recurring(place: Place, doc: Document) -> Recurring:
    return Recurring(place.board, place.key.partition("/")[2], doc.body)
