"""Commands for the agents' browser."""

from mustered.cli import output
from mustered.cli.invocation import Invocation, group
from mustered.machines.browser import setup
from mustered.registry.action import Json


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
