"""What every command shares: its options, the way to the board, and how it fails."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from propcache.api import cached_property

from mustered.cli import output, server_login
from mustered.cli.server_login import Login
from mustered.model.errors import MusteredError, Unconfirmed
from mustered.registry.action import Action, Json, action_of
from mustered.store import workspace_discovery
from mustered.store.git import heartbeats
from mustered.store.session import Caller, Session
from mustered.store.state import state
from mustered.store.workspace import Workspace
from mustered.tracker.sync import sync_status

View = Callable[[Json], None]


@dataclass(eq=False, repr=False)
class Invocation:
    """One use of the program. `remember` sets the options that were given."""

    folder: Path | None = None
    acting_as: str | None = None
    as_json: bool = False
    propose: bool = False
    at: str | None = None

    @cached_property
    def workspace(self) -> Workspace:
        return workspace_discovery.find(self.folder or Path())

    @cached_property
    def login(self) -> Login | None:
        """The server to go through. A stored login gives way to -C; an agent's environment does not."""
        return server_login.from_environment() or (None if self.folder else server_login.stored())

    @cached_property
    def caller(self) -> Caller:
        if token := self._token(os.environ.get("MUSTERED_TOKEN")):
            from mustered.store import authentication
            from mustered.store.state import credentials

            return authentication.authenticate(self.workspace, credentials.Kind.KEY, token)
        return Caller(self.acting_as)

    def call(self, function: Callable[..., object], /, **arguments: Any) -> Json:
        """Perform an action, here or through the server. Arguments that are None are left out."""
        action = action_of(function)
        arguments |= {mode.name: getattr(self, mode.name) or None for mode in action.modes if hasattr(self, mode.name)}
        return self.perform(action, {name: value for name, value in arguments.items() if value is not None})

    def confirmed(self, function: Callable[..., object], question: str, /, **arguments: Any) -> Json:
        """Perform an action that may want a `yes`. In a terminal, ask for it."""
        try:
            return self.call(function, **arguments)
        except MusteredError as error:
            if error.code != Unconfirmed.code or not output.has_terminal():
                raise
            output.note(f"Careful: {error.message}.")
            arguments |= error.details  # They pin down what the question was about.
        click.confirm(question, abort=True, err=True)
        return self.call(function, **arguments | {"yes": True})

    def perform(self, action: Action, arguments: Mapping[str, Any]) -> Json:
        if self.login:
            from mustered.cli import rest_client

            self._token(self.login.token)
            return rest_client.perform(self.login, action, arguments)
        with output.progress_bar():
            return action.perform(self.workspace, self.caller, arguments)

    def show(self, result: Json, render: View, *, with_problems: bool = True) -> None:
        if self.as_json:
            click.echo(json.dumps(result, ensure_ascii=False, indent=2))
        elif self.propose:
            output.text(result["proposal"])
            output.note(f"Proposed. Nothing changes until: mustered proposal accept {result['proposal']}")
        else:
            render(result)
            output.problems(result.get("problems", ()) if with_problems else ())

    def note_sync(self) -> None:
        """Say when the local board that was just used is out of step with its remote, or its leader is silent."""
        workspace: Workspace | None = vars(self).get("workspace")
        if workspace and not self.as_json and state.file(workspace).exists():
            try:
                line, silence = Session.run(
                    workspace, Caller(), lambda s: (sync_status.notice(s), heartbeats.warning(s.state, s.view.settings))
                )
            except MusteredError as error:  # The command itself is done, and must not seem to have failed.
                output.note(f"warning: {error.message} ({error.hint})")
                return
            if line:
                output.note(f"{line} (mustered sync)")
            if silence:
                output.note(
                    f"warning: {silence} (`mustered sync` looks again; `mustered serve --take-over` leads here)"
                )

    def _token(self, token: str | None) -> str | None:
        if token and self.acting_as:
            raise click.UsageError("--as cannot be used with a key, which says who you are.")
        return token


def remember(ctx: click.Context, parameter: click.Parameter, value: object) -> None:
    if value:
        setattr(ctx.find_root().ensure_object(Invocation), parameter.name or "", value)


def common_options() -> list[click.Parameter]:
    """They are accepted before and after a command's name."""
    shared: dict[str, Any] = {"expose_value": False, "callback": remember}
    folder = click.Path(file_okay=False, path_type=Path)
    return [
        click.Option(["-C", "folder"], type=folder, metavar="DIR", help="Work in this folder.", **shared),
        click.Option(
            ["--as", "acting_as"], metavar="HANDLE", help="Act as this member, not as git's user.email.", **shared
        ),
        click.Option(["--json", "as_json"], is_flag=True, help="Print JSON.", **shared),
    ]


class Command(click.Command):
    """Its function gets the Invocation first. This is the one place where an error ends the program."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += common_options()

    def invoke(self, ctx: click.Context) -> None:
        assert self.callback
        cli = ctx.find_root().ensure_object(Invocation)
        try:
            ctx.invoke(self.callback, cli, **ctx.params)
            cli.note_sync()
        except BrokenPipeError:
            raise
        except OSError as failure:
            self._fail(ctx, cli, MusteredError(str(failure)))
        except MusteredError as error:
            self._fail(ctx, cli, error)

    @staticmethod
    def _fail(ctx: click.Context, cli: Invocation, error: MusteredError) -> None:
        if cli.as_json:
            click.echo(json.dumps(error.to_json(), ensure_ascii=False, indent=2))
        output.error(error)
        ctx.exit(1)


class Group(click.Group):
    command_class = Command

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += common_options()
        self.views: dict[object, View] = {}

    def view(self, returned: object) -> Callable[[View], View]:
        """Declares how this group's derived commands print a result of that type."""
        return lambda render: self.views.setdefault(returned, render)


def command(name: str | None = None) -> Callable[[Callable[..., None]], Command]:
    return click.command(name, cls=Command)


def group(name: str | None = None) -> Callable[[Callable[..., None]], Group]:
    return click.group(name, cls=Group)
