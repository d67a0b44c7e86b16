"""Commands that set things up."""

import shlex
from pathlib import Path

import click
from click.shell_completion import get_completion_class

from mustered.cli import output, server_login, text_input
from mustered.cli.invocation import Invocation, command
from mustered.cli.server_login import Login
from mustered.model.settings import CODE_REPOSITORY_BRANCH
from mustered.registry.action import Json, to_json
from mustered.tracker import inputs
from mustered.tracker.boards import new_workspace
from mustered.tracker.team import members


@command()
@click.argument("directory", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option("--name", help="The organization's name. The folder's, unless given.")
@click.option("--board", metavar="KEY", help="The first board's key, as the WEB of WEB-12.")
@click.option("--email", help="The owner's address. Git's user.email, unless given.")
@click.option("--no-agents", is_flag=True, help="Leave out the starter team.")
def init(
    cli: Invocation, directory: Path, name: str | None, board: str | None, email: str | None, no_agents: bool
) -> None:
    """Start a workspace.

    A new or empty folder becomes a repository of its own. In a repository that holds code, the board goes on the
    branch `mustered`, checked out at .mustered/.
    """
    folder = (cli.folder or Path()) / directory

    def render(made: Json) -> None:
        if not made["owner"]:
            output.note(f"Attached the remote's board at {made['path']}")
            return
        where = "" if folder.resolve() == Path.cwd() else f"-C {shlex.quote(str(folder))} "
        output.note(
            f"Started the board {made['board']} in {made['path']} (branch {made['branch']}), owned by {made['owner']}."
        )
        output.note(f'  File an issue:   mustered {where}new "What you need"\n  Open the board:  mustered {where}serve')

    made = new_workspace.found(folder, name=name, board=board, agents=not no_agents, handle=cli.acting_as, email=email)
    cli.show(to_json(made), render)
    if made.owner and made.board and not cli.as_json:
        from mustered.cli.commands import board_repository, first_run

        there = Invocation(Path(made.path), made.owner)
        if made.branch == CODE_REPOSITORY_BRANCH:
            board_repository.offer_to_attach(there, made.board)
        if output.has_terminal() and not no_agents:
            first_run.offer(there)


@command()
@click.argument("url")
def login(cli: Invocation, url: str) -> None:
    """Send commands through a server from now on.

    The key is asked for, or read from standard input. A command with -C still works on that local folder.
    """
    cli.login = Login(inputs.url(url, gets_secret=True).rstrip("/"), text_input.secret("Key"))
    me = cli.call(members.get_member, handle="me")
    server_login.store(cli.login)
    cli.show(me, lambda _: output.note(f"Commands now go through {url} as {me['handle']}."))


@command()
def logout(cli: Invocation) -> None:
    """Forget the server and its key."""
    server_login.forget()
    cli.show({"message": "Commands now work on the local workspace."}, output.message)


@command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(cli: Invocation, shell: str) -> None:
    """Print the shell completion script.

    For bash, add this to ~/.bashrc: eval "$(mustered completion bash)"
    """
    completer = get_completion_class(shell)
    assert completer
    script = completer(click.get_current_context().find_root().command, {}, "mustered", "_MUSTERED_COMPLETE").source()
    cli.show({"script": script}, lambda _: click.echo(script))
