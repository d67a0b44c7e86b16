"""The machine that a run works on: the server, or a worker.

An action decides and masks on the server. What it does with a folder, a shell or a browser is an operation, which is
the same function on either machine."""

import inspect
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, Concatenate, ParamSpec, TypeVar

from mustered.machines import run_folders
from mustered.machines.network.address_rules import Place
from mustered.machines.network.allowed_addresses import ALLOWED, SITES
from mustered.machines.sandbox import engines
from mustered.machines.sandbox.engines import Choices
from mustered.model.errors import Unreachable
from mustered.model.frozen import frozen
from mustered.model.runs import Run
from mustered.registry.action import Json, to_json
from mustered.store.disk.sqlite import atomic
from mustered.store.json_rows import typed
from mustered.store.session import Session
from mustered.store.state import state
from mustered.store.workspace import Workspace

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

SERVER = ""
Operations = Mapping[str, Callable[..., Any]]


class WorkerLost(Unreachable):
    """Its run is not at fault, and goes on elsewhere."""

    code = "worker_lost"


@frozen
class Here:
    """All that an operation may use. A worker's state holds only its own runs and the operator's rules."""

    workspace: Workspace
    state: sqlite3.Connection

    @classmethod
    @contextmanager
    def open(cls, workspace: Workspace) -> Iterator["Here"]:
        with state.opened(workspace) as db:
            yield cls(workspace, db)

    def path(self, folder: str) -> Path:
        return run_folders.root(self.state) / folder


@frozen
class Rules:
    """An operator's, which go along with all that a worker is asked to do."""

    sandbox: Choices
    addresses: tuple[Place, ...]
    sites: tuple[Place, ...] = ()

    @classmethod
    def of(cls, db: sqlite3.Connection) -> "Rules":
        return cls(engines.choices(db), tuple(ALLOWED.all(db).values()), tuple(SITES.all(db).values()))

    def adopt(self, db: sqlite3.Connection) -> None:
        if self != Rules.of(db):
            with atomic(db):
                engines.choose(db, self.sandbox)
                for table, places in ((ALLOWED, self.addresses), (SITES, self.sites)):
                    for name in table.keys(db):
                        table.delete(db, name)
                    for place in places:
                        table.put(db, str(place), place)


@frozen
class Machine:
    session: Session
    name: str = SERVER

    @classmethod
    def of(cls, session: Session, run: Run) -> "Machine":
        return cls(session, run.worker or SERVER)

    @property
    def here(self) -> Here:
        """The server."""
        return Here(self.session.workspace, self.session.state)

    def do(self, function: Callable[Concatenate[Here, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        workspace, db = self.session.workspace, self.session.state
        if self.name == SERVER:
            return function(self.here, *args, **kwargs)
        if not (reach := workspace.workers.get(self.name)):
            raise WorkerLost(f"the worker {self.name} is not connected")
        signature = inspect.signature(function)
        given = dict(list(signature.bind(None, *args, **kwargs).arguments.items())[1:])
        answer = reach(operation=_name(function), arguments=to_json(given), rules=to_json(Rules.of(db)))
        result: T = typed(signature.return_annotation, answer)
        return result


def _name(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__name__}"


def operation(function: F) -> F:
    """It takes a `Here`. Its other arguments and its result are JSON values, or dataclasses of those."""
    vars(function)["is_operation"] = True
    return function


def operations_in(modules: Iterable[ModuleType]) -> Operations:
    functions = (each for module in modules for each in vars(module).values() if inspect.isfunction(each))
    return {_name(function): function for function in functions if "is_operation" in vars(function)}


def operate(known: Operations, workspace: Workspace, operation: str, arguments: Json, rules: Json) -> Json:
    """A worker's side of `Machine.do`."""
    function = known[operation]
    parameters = inspect.signature(function).parameters
    with Here.open(workspace) as here:
        typed(Rules, rules).adopt(here.state)
        return to_json(function(here, **{name: typed(parameters[name].annotation, v) for name, v in arguments.items()}))


@operation
def has_sandbox(here: Here) -> bool:
    return engines.find(here.state) is not None
