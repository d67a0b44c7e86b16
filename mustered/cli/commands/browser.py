"""Commands for the agents' browser."""

import click

from mustered.cli import output
from mustered.cli.invocation import Invocation, group
from mustered.machines.browser import setup
from mustered.registry.action import Json

_address = click.argument("address")


def _addresses(page: Json) -> None:
    output.table(("ALLOWED",), ([address] for address in page["items"]))
    output.page_note(page, "No address is allowed. Add one with: mustered browser allow localhost:3000")


@group()
def browser() -> None:
    """Choose which addresses agents may reach."""


@browser.command("list")
def list_addresses(cli: Invocation) -> None:
    """List the addresses that are allowed, and those that agents could not reach."""
    cli.show(cli.call(setup.list_addresses), _addresses)
    for each in () if cli.as_json else cli.call(setup.list_refused_addresses)["items"]:
        allow = f"mustered browser allow {each['address']}{' --public' * each['public']}"
        output.note(f"{each['agent']} could not reach {each['address']} for {each['subject']}. To allow it: {allow}")


@browser.command("allow")
@_address
@click.option("--public", is_flag=True, help="Only as a public site, so that it cannot lead to a private address.")
def allow_address(cli: Invocation, address: str, public: bool) -> None:
    """Allow an address: localhost:3000, staging.internal, 10.0.0.0/24 or a URL."""
    cli.show(cli.call(setup.allow_address, address=address, public=public), output.message)


@browser.command("forbid")
@_address
def forbid_address(cli: Invocation, address: str) -> None:
    """Take an allowed address off the list, or turn down one that agents could not reach."""
    cli.show(cli.call(setup.forbid_address, address=address), output.message)
