"""The server's log: a line for each event, which says what it is about and holds no secret."""

import json
import logging
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from datetime import UTC, datetime
from pathlib import Path
from types import MappingProxyType

from mustered.model.errors import MusteredError
from mustered.model.names import one_line
from mustered.model.times import instant
from mustered.store.state import records, state
from mustered.store.state.secret_mask import Mask
from mustered.store.workspace import Workspace

_FIELDS: ContextVar[Mapping[str, object]] = ContextVar("fields", default=MappingProxyType({}))


@contextmanager
def about(**fields: object) -> Iterator[None]:
    """Each line from this block has the fields, also from the tasks and the `thread`s that it makes."""
    token = _FIELDS.set({name: value for name, value in {**_FIELDS.get(), **fields}.items() if value is not None})
    try:
        yield
    finally:
        _FIELDS.reset(token)


def organization() -> object:
    """The one that this thread or task works for."""
    return _FIELDS.get().get("organization")


def thread(name: str, work: Callable[[], object]) -> threading.Thread:
    return threading.Thread(target=copy_context().run, args=(work,), name=name, daemon=True)


def start(workspaces: Callable[[], Iterable[Workspace]], *, as_json: bool = False, level: str = "info") -> None:
    """Log to stderr. Libraries give only their warnings: their other lines hold addresses and prompts."""
    handler = logging.StreamHandler()
    handler.setFormatter(Lines(workspaces, as_json=as_json))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("mustered").setLevel(level.upper())
    threading.excepthook = lambda crash: logging.getLogger("mustered").error(
        "a thread has died", exc_info=crash.exc_value
    )


class Lines(logging.Formatter):
    def __init__(self, workspaces: Callable[[], Iterable[Workspace]], *, as_json: bool) -> None:
        super().__init__()
        self._workspaces = workspaces
        self._as_json = as_json
        self._sealed: dict[Path, list[bytes]] = {}
        self._masks: dict[Path | None, Mask] = {None: Mask(None)}

    def format(self, record: logging.LogRecord) -> str:
        self._refresh_masks()
        texts = {"message": record.getMessage()}
        texts |= {"exception": self.formatException(record.exc_info)} if record.exc_info else {}
        for mask in self._masks.values():
            texts = mask.within(texts)
        moment, level = datetime.fromtimestamp(record.created, UTC), record.levelname.lower()
        if self._as_json:
            return json.dumps(
                {"time": instant(moment), "level": level, "logger": record.name, **texts, **_FIELDS.get()}
            )
        fields = " ".join(f"{name}={value}" for name, value in _FIELDS.get().items())
        label = f"{level}: " if record.levelno > logging.INFO else ""
        line = f"{moment.astimezone():%H:%M:%S} {label}{one_line(texts.pop('message'))}"
        return "\n".join([f"{line} [{fields}]" if fields else line, *texts.values()])

    def _refresh_masks(self) -> None:
        """Secrets are decrypted only when they have changed. A state that cannot be read keeps its last mask."""
        for workspace in self._workspaces():
            with suppress(MusteredError, sqlite3.Error, OSError), state.opened(workspace) as db:
                sealed = [each for _, _, each in records.sealed_secrets(db)]
                if sealed != self._sealed.get(workspace.git_dir, []):
                    self._masks[workspace.git_dir], self._sealed[workspace.git_dir] = Mask(db), sealed
