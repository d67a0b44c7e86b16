"""A routine file."""

from mustered.files.document import Document
from mustered.files.fields import Layout
from mustered.files.paths import Place
from mustered.model.routines import Routine

LAYOUT = Layout()


def read_routine(place: Place, doc: Document) -> Routine:
    return Routine(place.key, doc.body)
