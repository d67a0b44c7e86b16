"""Each operation is declared once. The CLI, REST, OpenAPI and MCP all derive from these declarations."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from itertools import takewhile
from operator import attrgetter
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, get_args, get_origin

from propcache.api import cached_property

from mustered.model import ranges
from mustered.model.errors import Forbidden, Invalid, MusteredError
from mustered.model.frozen import frozen
from mustered.model.hints import OR_PROPOSE
from mustered.rules.permissions import Permission, require
from mustered.store.session import DAEMON, Caller, Session
from mustered.store.workspace import Workspace

if TYPE_CHECKING:
    from mustered.model.runs import Run

Json = Any
F = TypeVar("F", bound=Callable[..., Any])
PROBLEMS_SHOWN = 20
_PLAIN = (str, int, bool, str | None, int | None)
_FILES = {("attach", "content")}
"""The arguments that carry a file's bytes in base64, each with its action."""


@frozen
class Doc:
    """Describes an argument, as `Annotated[str, Doc("…")]`."""

    text: str
    in_tool: str | None = None
    """A shorter text for the MCP tool list."""
    tool: bool = True
    """False keeps a rarely needed argument out of the MCP tool list, which agents pay for on every call."""
    metavar: str = ""
    """What a command's help calls the value. REF, HANDLE, COLUMN and SKILL also choose what the shell completes."""
    choices: type[Enum] | None = None
    """A command refuses any other value as bad usage."""


def doc_of(parameter: inspect.Parameter) -> Doc:
    extras = get_args(parameter.annotation)[1:] if get_origin(parameter.annotation) is Annotated else ()
    return next((extra for extra in extras if isinstance(extra, Doc)), Doc(""))


@frozen
class Spread:
    """Marks a mapping, as `Annotated[Mapping[str, str], Spread(…)]`. Callers see these arguments in its place."""

    parameters: tuple[inspect.Parameter, ...]


@frozen
class Mode:
    """An argument that changes how an action is carried out, not what it does."""

    name: str
    annotation: Any
    default: Any
    perform: Callable[["Call", Any], Json]
    """Carries the call out, given the argument's value."""


@frozen
class Action:
    function: Callable[..., Any]
    permission: Permission
    method: str
    path: str
    status: int
    tool: bool
    waits: bool
    """The doors repeat the call until it finds a run or its `timeout` has passed."""
    modes: tuple[Mode, ...]
    offered: Callable[[Session, "Run"], bool] | None = None
    """Makes it a tool in those runs alone, so that other runs do not pay for it."""
    command: str = ""
    """Its usage, as `routine cancel NAME [FIRING]`. The words in capitals stand for its first arguments, in their
    order, and the others become options."""

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def is_tool(self) -> bool:
        return self.tool or self.offered is not None

    @property
    def touches_rights(self) -> bool:
        """Everyday reads and work remove nobody, and neither give nor use what the state holds for a member."""
        return self.permission not in (Permission.READ, Permission.WORK, Permission.AGENT)

    @property
    def doc(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @property
    def parameters(self) -> list[inspect.Parameter]:
        keyword = inspect.Parameter.KEYWORD_ONLY
        modes = [inspect.Parameter(m.name, keyword, default=m.default, annotation=m.annotation) for m in self.modes]
        own = list(inspect.signature(self.function).parameters.values())[1:]
        return [*(each for parameter in own for each in self._spreads.get(parameter.name, [parameter])), *modes]

    @cached_property
    def _spreads(self) -> dict[str, Sequence[inspect.Parameter]]:
        return {
            name: extra.parameters
            for name, parameter in inspect.signature(self.function).parameters.items()
            for extra in get_args(parameter.annotation)
            if isinstance(extra, Spread)
        }

    def apply(self, session: Session, arguments: Mapping[str, Any]) -> Any:
        """Call the function, with the arguments of each `Spread` gathered into its mapping."""
        own = dict(arguments)
        for name, parameters in self._spreads.items():
            if given := {p.name: value for p in parameters if (value := own.pop(p.name, None)) is not None}:
                own[name] = given
        return self.function(session, **own)

    @property
    def command_path(self) -> list[str]:
        return list(takewhile(str.islower, self.command.split()))

    @property
    def path_names(self) -> list[str]:
        return [part[1:-1] for part in self.path.split("/") if part.startswith("{")]

    @property
    def has_body(self) -> bool:
        return self.method not in ("GET", "DELETE")

    @property
    def takes_key(self) -> bool:
        """An idempotency key. A wait has its `session` for that."""
        return self.method != "GET" and not self.waits

    @cached_property
    def context(self) -> type[Session]:
        """The type of the first parameter: a Transaction commits, and a plain Session does not."""
        first: type[Session] = next(iter(inspect.signature(self.function).parameters.values())).annotation
        return first

    def perform(self, workspace: Workspace, caller: Caller, arguments: Mapping[str, Any]) -> Json:
        call, mode = self.call(workspace, caller, arguments)
        if mode:
            return mode.perform(call, arguments[mode.name])
        result = self.context.run(workspace, caller, call.work)
        if self.touches_rights and self.method != "GET":
            with suppress(MusteredError):  # The action is done, and the next one looks again.
                Session.run(workspace, DAEMON, Session.end_removed)
        return result

    def call(self, workspace: Workspace, caller: Caller, arguments: Mapping[str, Any]) -> tuple["Call", Mode | None]:
        """With the mode that the arguments choose."""
        check_text(arguments)
        self._check_numbers(arguments)
        chosen = [mode for mode in self.modes if arguments.get(mode.name)]
        own = {name: value for name, value in arguments.items() if name not in (mode.name for mode in self.modes)}
        if len(chosen) > 1:
            raise Invalid(f"{chosen[0].name} and {chosen[1].name} cannot be used together")
        return Call(self, workspace, caller, own), next(iter(chosen), None)

    def _check_numbers(self, arguments: Mapping[str, Any]) -> None:
        for name, value in arguments.items():
            allowed = ranges.of_argument(self.name, name) if isinstance(value, int | float) else None
            if allowed and not allowed.holds(value):
                raise allowed.refusal(value)


@frozen
class Call:
    action: Action
    workspace: Workspace
    caller: Caller
    arguments: Mapping[str, Any]

    def authorize(self, session: Session) -> None:
        doing = f"do that ({self.action.name.replace('_', ' ')})"
        if self.action.permission is Permission.OPERATOR:
            with self._fitting_advice():
                session.require_operator(doing)
        elif self.action.permission is not Permission.READ or self.caller != Caller():
            # Anyone at a terminal may read, so git is not started to ask who that is.
            with self._fitting_advice():
                require(session.actor, self.action.permission, doing)
            if self.action.touches_rights:
                session.end_removed()

    def result(self, session: Session) -> Json:
        will_commit = self.action.context is not Session
        return to_json(self.action.apply(session, self._without_secrets(session) if will_commit else self.arguments))

    def _without_secrets(self, session: Session) -> dict[str, Any]:
        """An agent's text is masked. A person's text and anyone's file are saved as they are, or refused."""
        arguments, by_agent = dict(self.arguments), bool(session.me and session.me.is_agent)
        for name, value in self.arguments.items():
            if name.partition("_")[0] == "was":  # It is never stored, and holds the secret that an edit takes out.
                continue
            if (self.action.name, name) in _FILES:
                from base64 import b64decode

                with suppress(ValueError):  # The action says what is wrong with it.
                    session.mask.refuse("the file", b64decode(value).decode(errors="replace"), by_agent=by_agent)
            elif by_agent:
                arguments[name] = session.mask.within(value)
            else:
                session.mask.refuse(name, value, by_agent=False)
        return arguments

    def work(self, session: Session) -> Json:
        try:
            self.authorize(session)
        except Forbidden:
            if self.caller.ticket:
                from mustered.registry import idempotency

                idempotency.repeat_message(session, self.caller.ticket)
            raise
        with self._fitting_advice():
            return self.once(session, lambda: self.result(session))

    @contextmanager
    def _fitting_advice(self) -> Iterator[None]:
        """A rule that refuses does not know whether the action can be proposed."""
        try:
            yield
        except Forbidden as error:
            if error.hint and all(mode.name != "propose" for mode in self.action.modes):
                error.hint = error.hint.replace(OR_PROPOSE, "")
            raise

    def once(self, session: Session, work: Callable[[], Json]) -> Json:
        if self.caller.ticket is None:  # That spares a local command the import.
            return work()
        from mustered.registry import idempotency

        return idempotency.once(session, self.caller.ticket, work)


def action(
    permission: Permission,
    route: str,
    *modes: Mode,
    tool: bool = False,
    waits: bool = False,
    offered: Callable[[Session, "Run"], bool] | None = None,
    command: str = "",
) -> Callable[[F], F]:
    """`route` is the REST method, the path below /api, and any status but 200. `tool` offers it over MCP, and
    `command` in the CLI."""

    def declare(function: F) -> F:
        method, path, status, *_ = *route.split(), "200"
        vars(function)["action"] = Action(
            function, permission, method, path, int(status), tool, waits, modes, offered, command
        )
        return function

    return declare


def action_of(function: Callable[..., object]) -> Action:
    found: Action = vars(function)["action"]
    return found


def declared_in(part: ModuleType | Callable[..., object]) -> list[Action]:
    if not isinstance(part, ModuleType):
        return [action_of(part)]
    own = (f for f in vars(part).values() if inspect.isfunction(f) and f.__module__ == part.__name__)
    return [action_of(function) for function in own if "action" in vars(function)]


def to_json(value: Any) -> Json:
    kind: type = type(value)
    return _converter(kind)(value)


@cache
def _converter(kind: type) -> Callable[[Any], Json]:
    if issubclass(kind, Enum):
        return attrgetter("_value_")
    if issubclass(kind, list | tuple):
        return lambda values: [to_json(value) for value in values] if values else []
    if issubclass(kind, dict):
        return lambda values: {key: to_json(value) for key, value in values.items()}
    if not is_dataclass(kind):
        return lambda value: value
    names = [field.name for field in fields(kind)]
    lists = [field.name for field in fields(kind) if field.type == Sequence[str]]
    nested = [field.name for field in fields(kind) if field.type not in (*_PLAIN, Sequence[str])]

    def convert(value: Any) -> Json:
        own = vars(value)
        found = own.copy() if len(own) == len(names) else {name: getattr(value, name) for name in names}
        for name in lists:
            found[name] = [*found[name]]
        for name in nested:
            part = found[name]
            of_part: type = type(part)
            found[name] = _converter(of_part)(part)
        return found

    return convert


def check_text(arguments: Mapping[str, Any]) -> None:
    for name, value in arguments.items():
        for text in value if isinstance(value, list | tuple) else [value]:
            if isinstance(text, dict):
                check_text({name: list(text.values())})
            try:
                if isinstance(text, str) and b"\0" in text.encode():
                    raise Invalid(f"{name} holds a NUL character", hint="send plain text")
            except UnicodeEncodeError:
                raise Invalid(f"{name} is not valid Unicode text", hint="send it as UTF-8") from None
