"""What a feature can add to the doors and the daemon. `features.py` lists the features."""

from collections.abc import Callable, Iterable, Sequence
from types import ModuleType

from mustered.model.findings import Finding
from mustered.model.frozen import frozen
from mustered.registry.catalog import Part, Sections
from mustered.store.session import Session
from mustered.store.workspace import Workspace


@frozen
class Chore:
    """Work that the leader does by itself."""

    do: Callable[[Workspace], float]
    """Returns the seconds until it is next due. A change to the board or the state also calls it, so it must be cheap
    when there is nothing to do."""
    stop: Callable[[Workspace], None] | None = None
    drains: bool = False
    """`tick` repeats it last, for as long as it is due again within moments."""
    is_awaited: bool = False
    """Runs wait for it, so it takes no rest between two changes."""

    @property
    def name(self) -> str:
        return self.do.__module__.removeprefix("mustered.")


class Feature:
    """Each method imports what it names, so that a command loads only the parts that it uses."""

    name: str
    """Commands that are written by hand are in the module of this name in `cli/commands/`."""
    heading: str
    """Of its commands, in `mustered --help`."""
    commands = ""
    """Their names, separated by spaces."""

    def actions(self) -> Sections:
        return {}

    def command_sources(self) -> Iterable[Part]:
        """Where the CLI looks for actions that name a command. A feature leaves out what is slow to import."""
        return self.actions().values()

    def operations(self) -> Iterable[ModuleType]:
        """The modules of what the server may ask a worker to do."""
        return ()

    def chores(self) -> Sequence[Chore]:
        return ()

    def server_chores(self) -> Sequence[Chore]:
        """These keep something open, so `tick` leaves them out."""
        return ()

    def before_tick(self, workspace: Workspace) -> None:
        """Takes in what a server would have been listening for."""

    def findings(self, session: Session) -> Iterable[Finding]:
        """For the doctor."""
        return ()
