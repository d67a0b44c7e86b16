"""What a person gives an import: the source, and their choices about it."""

from collections.abc import Mapping
from dataclasses import field
from enum import StrEnum

from mustered.model import input_limits
from mustered.model.errors import Invalid
from mustered.model.frozen import frozen
from mustered.registry.uploads import Spool
from mustered.store.progress import Progress, unwatched
from mustered.store.session import Session


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


@frozen
class Source:
    session: Session
    name: str
    """The name of a file or folder, or an address. It is never opened as a path."""
    data: bytes = b""
    """The file. A folder comes as a zip."""
    token: str | None = None
    dates: DateOrder | None = None
    progress: Progress = unwatched
    spool: Spool | None = None
    """The file, in place of `data`, for a kind that streams."""
    dry_run: bool = False


@frozen
class Choices:
    """What a person decided. Later imports of the same source remember it."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """A column for a status."""
    people: Mapping[str, str] = field(default_factory=dict)
    """A member's handle for a name, login or email."""


def check_size(size: int) -> None:
    if size > input_limits.IMPORT_BYTES:
        limit = input_limits.in_words(input_limits.IMPORT_BYTES)
        raise Invalid(f"the source is larger than the limit of {limit}", hint="export it in parts, and import each")
