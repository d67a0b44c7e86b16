"""Commands for connectors."""

from typing import Any

import click

from mustered.cli import dependents, options, output, text_input
from mustered.cli.invocation import Invocation, group
from mustered.model.names import optional_word
from mustered.registry.action import Json
from mustered.runs.tools import connectors
from mustered.tracker.shapes import Page

_name = click.argument("name")


def _mode(tool: Json) -> str:
    exceptions = ", ".join(f"{agent}: {mode}" for agent, mode in tool["exceptions"].items())
    return f"{tool['mode']} ({exceptions})" if exceptions else str(tool["mode"])


@group()
def connector() -> None:
    """Give agents the tools of other MCP servers."""


@connector.view(Page[connectors.ConnectorShape])
def _connectors(page: Json) -> None:
    rows = ((c["name"], c["board"] or c["agent"] or "organization", c["enabled_for"], c["url"]) for c in page["items"])
    output.table(("NAME", "LEVEL", "ON FOR", "URL"), rows, stretch="URL")
    output.page_note(page, "No connectors. Add one with: mustered connector add NAME URL")


@connector.view(connectors.ConnectorShape)
def _tools(found: Json) -> None:
    rows = (
        (t["name"], _mode(t), "safe" if t["declared_safe"] else "may be destructive", t["description"])
        for t in found["tools"]
    )
    output.table(("TOOL", "MODE", "DECLARED", "DESCRIPTION"), rows, stretch="DESCRIPTION")
    if found["enabled_for"]:
        output.note(f"On for {', '.join(found['enabled_for'])}.")
    else:
        output.note(f"No agent has it yet: mustered connector edit {found['name']} --enable HANDLE")


@connector.command("add")
@_name
@click.argument("url")
@click.option("--board", metavar="KEY", shell_complete=options.BOARDS, help="Only for runs on this board.")
@click.option("--agent", metavar="HANDLE", shell_complete=options.HANDLES, help="Only for this agent.")
@click.option(
    "--header", metavar="NAME", help="Send a credential in this header. Its value is read from standard input."
)
@click.option("--oauth", is_flag=True, help="Authorize it in a browser.")
def add_connector(cli: Invocation, **arguments: Any) -> None:
    """Add a connector. Tools that do not declare themselves safe start switched off."""
    secret = text_input.secret(f"The value of {arguments['header']}") if arguments["header"] else None
    added = cli.call(connectors.add_connector, secret=secret, **arguments)
    cli.show(added, _tools)
    off = [tool["name"] for tool in added["tools"] if tool["mode"] == "off"]
    if added["oauth"]:
        output.note(f"Next: mustered connector authorize {added['name']}")
    elif off and output.has_terminal() and not cli.as_json:
        choices = click.Choice(["no", "ask", "on"])
        mode = click.prompt(
            f"These are off: {', '.join(off)}. Switch them on, or have them ask first?",
            type=choices,
            default="no",
            err=True,
        )
        if mode != "no":
            cli.show(cli.call(connectors.update_connector, name=added["name"], **{mode: off}), _tools)
    elif off:
        output.note(
            f"These are off: {', '.join(off)}. Use: mustered connector edit {added['name']} --on TOOL, or --ask TOOL"
        )


@connector.command("edit")
@_name
@click.option(
    "--enable", metavar="HANDLE", multiple=True, shell_complete=options.HANDLES, help="Switch it on for an agent."
)
@click.option(
    "--disable", metavar="HANDLE", multiple=True, shell_complete=options.HANDLES, help="Switch it off for an agent."
)
@click.option("--on", metavar="TOOL", multiple=True, help="Switch a tool on.")
@click.option("--off", metavar="TOOL", multiple=True, help="Switch a tool off.")
@click.option("--ask", metavar="TOOL", multiple=True, help="Have each call of a tool wait for a person.")
@click.option(
    "--agent", metavar="HANDLE", shell_complete=options.HANDLES, help="Make --on, --off and --ask hold for it alone."
)
@click.option("--url", help="Its new URL.")
@click.option("--header", metavar="NAME", help="Send a credential in this header, or with none send no credential.")
@click.option("--oauth/--no-oauth", default=None, help="Authorize it in a browser.")
def edit_connector(cli: Invocation, **arguments: Any) -> None:
    """Choose who may use a connector and which of its tools, or change its URL or its credential.

    With --url or --header, the header's value is asked for, or read from standard input. A blank one keeps the old.
    """
    header = arguments["header"]
    if arguments["url"] and not (header or arguments["oauth"]):
        header = cli.call(connectors.get_connector, name=arguments["name"])["header"]
    secret = text_input.secret(f"The value of {header} (blank keeps it)") if optional_word(header) else None
    edited = cli.call(connectors.update_connector, secret=secret, **arguments)
    cli.show(edited, _tools)
    if edited["oauth"] and (arguments["url"] or arguments["oauth"]):
        output.note(f"Next: mustered connector authorize {edited['name']}")


@connector.command("authorize")
@_name
def authorize_connector(cli: Invocation, name: str) -> None:
    """Print the link that authorizes an OAuth connector."""
    cli.show(cli.call(connectors.authorize_connector, name=name), lambda found: output.text(found["url"]))
    output.note("Open it in a browser that is signed in to Mustered as you, while the server runs.")


@connector.command("remove")
@_name
@dependents.yes
def remove_connector(cli: Invocation, yes: bool, name: str) -> None:
    """Remove a connector and its credential."""
    dependents.warn(cli, "connector", name, yes=yes)
    cli.show(cli.call(connectors.remove_connector, name=name), output.message)
