"""Each operation is declared once. The CLI, REST, OpenAPI and MCP all derive from these declarations."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from enum import Enum
from typing import Any, TypeVar

from mustered.model.errors import Invalid
from mustered.rules.permissions import Permission, require
from mustered.store.session import Caller, Session
from mustered.store.workspace import Workspace

Json = Any
F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Doc:
    """Describes an argument, as `Annotated[str, Doc("…")]`."""

    text: str
    tool: bool = True
    """False keeps a rarely needed argument out of the MCP tool list, which agents pay for on every call."""


@dataclass(frozen=True)
class Action:
    function: Callable[..., Any]
    permission: Permission
    method: str
    path: str
    status: int
    tool: bool
    waits: bool
    """The doors repeat the call until it finds a run or its `timeout` has passed."""

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def doc(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @property
    def parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())[1:]

    @property
    def path_names(self) -> list[str]:
        return [part[1:-1] for part in self.path.split("/") if part.startswith("{")]

    @property
    def has_body(self) -> bool:
        return self.method not in ("GET", "DELETE")

    @property
    def context(self) -> type[Session]:
        """The type of the first parameter: a Transaction commits, and a plain Session does not."""
        first: type[Session] = next(iter(inspect.signature(self.function).parameters.values())).annotation
        return first

    def perform(self, workspace: Workspace, caller: Caller, arguments: Mapping[str, Any]) -> Json:
        check_text(arguments)

        def work(session: Session) -> Json:
            if self.permission is not Permission.READ or session.me:
                require(session.actor, self.permission, self.name.replace("_", " "))
            return to_json(self.function(session, **arguments))

        return self.context.run(workspace, caller, work)


ACTIONS: dict[str, Action] = {}


def action(permission: Permission, route: str, *, tool: bool = False, waits: bool = False) -> Callable[[F], F]:
    """`route` is the REST method, the path below /api, and any status but 200. `tool` offers it over MCP."""

    def register(function: F) -> F:
        method, path, status, *_ = *route.split(), "200"
        ACTIONS[function.__name__] = Action(function, permission, method, path, int(status), tool, waits)
        return function

    return register


def to_json(value: Any) -> Json:
    if is_dataclass(value):
        return {field.name: to_json(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, list | tuple):
        return [to_json(element) for element in value]
    if isinstance(value, dict):
        return {key: to_json(element) for key, element in value.items()}
    return value.value if isinstance(value, Enum) else value


def check_text(arguments: Mapping[str, Any]) -> None:
    for name, value in arguments.items():
        for text in value if isinstance(value, list | tuple) else [value]:
            try:
                if isinstance(text, str) and b"\0" in text.encode():
                    raise Invalid(f"{name} holds a NUL character", hint="send plain text")
            except UnicodeEncodeError:
                raise Invalid(f"{name} is not valid Unicode text", hint="send it as UTF-8") from None
