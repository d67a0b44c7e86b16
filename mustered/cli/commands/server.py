"""Commands that run the daemon and the server."""

import asyncio
import os
import shlex
import stat
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from mustered import features
from mustered.cli import options, output, server_login
from mustered.cli.invocation import Invocation, command
from mustered.daemon import chores, commit_pass, logs
from mustered.model.errors import Refused
from mustered.model.members import Role
from mustered.model.names import new_id
from mustered.registry.action import Json, action_of, to_json
from mustered.store import workspace_discovery
from mustered.store.session import Caller, Session
from mustered.store.state import first_operator
from mustered.store.workspace import Workspace
from mustered.tracker import inputs
from mustered.tracker.team import invitations, keys

_folder = click.Path(file_okay=False, path_type=Path)
_take_over = click.option(
    "--take-over", is_flag=True, help="Run the daemon here, in place of the installation that leads now."
)


@command()
@click.argument("directories", metavar="[DIR...]", nargs=-1, type=_folder)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", default=4870, show_default=True, help="0 picks a free one."
)
@click.option("--public-url", metavar="URL", help="Where people and remote agents reach the server, as behind a proxy.")
@click.option(
    "--preview-domain",
    metavar="DOMAIN",
    envvar="MUSTERED_PREVIEW_DOMAIN",
    show_envvar=True,
    help="Previews get names below it. On loopback, it is localhost unless given.",
)
@click.option("--organizations", type=_folder, metavar="DIR", help="Let people create organizations, kept here.")
@click.option(
    "--log-format",
    type=click.Choice(["text", "json"]),
    default="text",
    envvar="MUSTERED_LOG_FORMAT",
    show_envvar=True,
    help="json is for a service, so it prints no sign-in link.",
)
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning"]),
    default="info",
    envvar="MUSTERED_LOG_LEVEL",
    show_envvar=True,
    help="debug adds a line for each request.",
)
@click.option(
    "--signin-link",
    is_flag=True,
    envvar="MUSTERED_SIGNIN_LINK",
    show_envvar=True,
    help="Print the sign-in link into a pipe too. Whoever reads it first is signed in.",
)
@click.option("--only-run", hidden=True)
@_take_over
def serve(cli: Invocation, directories: tuple[Path, ...], host: str, port: int, take_over: bool, **rest: Any) -> None:
    """Serve the web app, REST and MCP, and run the daemon, for one organization or several."""
    from mustered.server.serve import serve as run_server

    here, is_piped_on_purpose = cli.folder or Path(), rest.pop("signin_link") or cli.as_json
    folders = [here / directory for directory in directories or (".",)]
    workspaces = [workspace_discovery.main_line(workspace_discovery.find(folder)) for folder in folders]
    rest["public_url"] = rest["public_url"] and _origin(rest["public_url"])
    if folder := rest.pop("organizations"):
        rest["folder"] = here / folder
        try:
            rest["folder"].mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Refused(f"cannot keep organizations in {folder}: {error.strerror}") from None
    for workspace in workspaces if take_over else ():
        commit_pass.tick(workspace, take_over=True)

    def announce(url: str) -> None:
        handles = [Session.run(workspace, Caller(cli.acting_as), _whoever_serves) for workspace in workspaces]
        if rest["log_format"] != "json":  # That is for a service.
            way_in = _way_in if _output_is_private(is_piped_on_purpose) else _way_to_ask
            links, lines = zip(*map(way_in, folders, workspaces, handles), strict=True)
            cli.show(
                {"url": url, "signin": links[0]}, lambda _: output.text("\n".join([f"Mustered is at {url}", *lines]))
            )

    with suppress(KeyboardInterrupt):
        run_server(workspaces, host, port, output.text if rest["only_run"] else announce, **rest)


def _origin(typed: str) -> str:
    """Spelled as a browser sends it."""
    url = urlsplit(inputs.url(typed, gets_secret=False))
    if url.path.strip("/") or url.query or url.fragment:
        raise click.UsageError("--public-url is a scheme and a host, with no path.")
    return f"{url.scheme}://{url.netloc.lower()}".removesuffix(":443" if url.scheme == "https" else ":80")


def _way_in(_folder: Path, workspace: Workspace, handle: str | None) -> tuple[str | None, str]:
    """A sign-in link, and the line that tells of it."""
    link = action_of(keys.create_signin_link).perform(workspace, Caller(handle), {})
    return link["url"], f"Sign in as {link['handle']} (works once): {link['url']}"


def _way_to_ask(folder: Path, _workspace: Workspace, handle: str | None) -> tuple[str | None, str]:
    ask = shlex.join(["mustered", "-C", str(folder.absolute()), "signin", *(["--as", handle] if handle else [])])
    return None, f"Others may read this output, so it holds no sign-in link. Get one with: {ask}"


def _output_is_private(is_piped_on_purpose: bool) -> bool:
    """A pipe or a socket may feed anyone's log, as in a container. So may its first process's terminal."""
    out = os.fstat(1)
    if stat.S_ISREG(out.st_mode):
        is_private = not out.st_mode & (stat.S_IRGRP | stat.S_IROTH)
    else:
        is_private = is_piped_on_purpose or (os.isatty(1) and os.getpid() != 1)
    # systemd names the journal's stream by device and inode, since a terminal's shell may inherit the variable.
    return is_private and os.environ.get("JOURNAL_STREAM") != f"{out.st_dev}:{out.st_ino}"


def _whoever_serves(session: Session) -> str | None:
    owners = (member for member in session.view.members.values() if member.role is Role.OWNER)
    person = session.me if session.me and not session.me.is_agent else next(owners, None)
    # An owner who signs in from elsewhere must not come to run commands here by being served.
    is_here = person and (person == session.me or not invitations.has_joined(session.state, person))
    if person and is_here:
        first_operator.appoint(session.state, person)
    return person.handle if person else None


@command()
@click.argument("handle", required=False, shell_complete=options.HANDLES)
@click.option("--end-others", is_flag=True, help="First sign out all your browsers, and end your unused links.")
def signin(cli: Invocation, handle: str | None, end_others: bool) -> None:
    """Print a one-time link that signs a browser in."""
    if end_others and handle:
        raise click.UsageError("--end-others is for your own sign-ins, so it takes no HANDLE.")
    if end_others:
        output.note(cli.call(keys.end_other_signins)["message"])
    cli.show(cli.call(keys.create_signin_link, handle=handle), lambda link: output.text(link["url"]))


@command()
@_take_over
def tick(cli: Invocation, take_over: bool) -> None:
    """Make one daemon pass: adopt, repair, route, fire schedules, queue runs and send alerts."""

    def render(report: Json) -> None:
        for line in report["did"]:
            output.text(line)
        for path in report["deferred"]:
            output.note(f"Left for later, since it has uncommitted changes: {path}")

    workspace = workspace_discovery.main_line(cli.workspace)
    first = commit_pass.tick(workspace, take_over=take_over)
    chores.do_all(workspace, features.FEATURES)
    last = commit_pass.tick(workspace, flush=True)
    cli.show(to_json(replace(last, did=[*first.did, *last.did])), render)


@command()
@click.option("--text", is_flag=True, help="Return results as text, which costs a model fewer tokens than JSON.")
def mcp(cli: Invocation, *, text: bool) -> None:
    """Serve MCP on standard input and output.

    It needs --as or MUSTERED_TOKEN, so that an agent never acts as you by default.
    """
    import httpx2

    from mustered.cli.mcp_relay import Relay
    from mustered.server import mcp_tools
    from mustered.server.live import Live

    if not (cli.acting_as or os.environ.get("MUSTERED_TOKEN")):
        raise click.UsageError("Say who the agent is: pass --as HANDLE, or set MUSTERED_TOKEN.")
    cli.login = server_login.from_environment()
    logs.start(lambda: () if cli.login else (cli.workspace,))

    async def through_server(login: server_login.Login) -> None:
        cli.call(features.list_run_tools)  # A bad key or address is reported at the start, as it is locally.
        async with httpx2.AsyncClient() as http:
            await mcp_tools.serve_stdio(Relay(login, http, text))

    async def locally() -> None:
        live = Live(workspace_discovery.main_line(cli.workspace))
        Session.run(live.workspace, cli.caller, lambda session: session.actor)
        async with live:
            caller = replace(cli.caller, credential_id=cli.caller.credential_id or new_id(8))
            await mcp_tools.serve_stdio(live.toolbox(caller, wants_text=text))

    asyncio.run(through_server(cli.login) if cli.login else locally())
