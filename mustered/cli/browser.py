"""Commands for the agents' browser."""

import click

from mustered.actions.registry import Json
from mustered.agents.browser import setup
from mustered.cli import output
from mustered.cli.invocation import Invocation, group

_address = click.argument("address")


def _addresses(page: Json) -> None:
    output.table(("ALLOWED",), ([address] for address in page["items"]))
    output.page_note(page, "No private address is allowed. Add one with: mustered browser allow localhost:3000")


@group()
def browser() -> None:
    """Choose which private addresses agents may reach."""


@browser.command("list")
def list_addresses(cli: Invocation) -> None:
    """List the private addresses that are allowed."""
    cli.show(cli.call(setup.list_addresses), _addresses)


@browser.command("allow")
@_address
def allow_address(cli: Invocation, address: str) -> None:
    """Allow an address: localhost:3000, staging.internal, 10.0.0.0/24 or a URL."""
    cli.show(cli.call(setup.allow_address, address=address), output.message)


@browser.command("forbid")
@_address
def forbid_address(cli: Invocation, address: str) -> None:
    """Take an allowed address off the list."""
    cli.show(cli.call(setup.forbid_address, address=address), output.message)
