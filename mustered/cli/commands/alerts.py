"""Commands for where your alerts go."""

import click

from mustered.cli import options, output
from mustered.cli.invocation import Invocation, group
from mustered.messaging import deliveries, link_codes
from mustered.messaging.services import Service
from mustered.registry.action import Json

_service = click.argument("service", type=click.Choice([service.value for service in Service], case_sensitive=False))


@group()
def alerts() -> None:
    """Get your alerts on Telegram or Slack."""


@alerts.command("list")
def list_links(cli: Invocation) -> None:
    """List where your alerts go besides your inbox."""

    def render(page: Json) -> None:
        rows = (
            (
                e["service"],
                e["account"] or ("not linked" if e["connected"] else "not connected"),
                output.moment(e["linked"]),
            )
            for e in page["items"]
        )
        output.table(("SERVICE", "ACCOUNT", "SINCE"), rows)

    cli.show(cli.call(link_codes.list_chat_links), render)


@alerts.command("link")
@_service
def link(cli: Invocation, service: str) -> None:
    """Get a one-time code that links your account."""
    cli.show(cli.call(link_codes.create_link_code, service=service), lambda made: output.text(made["instructions"]))


@alerts.command("unlink")
@_service
def unlink(cli: Invocation, service: str) -> None:
    """Unlink your account."""
    cli.show(cli.call(link_codes.unlink_chat, service=service), output.message)


@alerts.command("test")
def test(cli: Invocation) -> None:
    """Send yourself a test message."""
    cli.show(cli.call(deliveries.send_test_alert), output.message)


@alerts.command("outbox")
@options.limit()
def outbox(cli: Invocation, limit: int) -> None:
    """List the messages that wait or failed, with the cause."""

    def render(page: Json) -> None:
        rows = (
            (output.moment(m["created"]), m["service"], m["to"], m["status"], m["text"], m["cause"])
            for m in page["items"]
        )
        output.table(("CREATED", "SERVICE", "TO", "STATUS", "TEXT", "CAUSE"), rows, stretch="CAUSE")
        output.page_note(page, "Everything was delivered.")

    cli.show(cli.call(deliveries.list_deliveries, limit=limit), render)


@alerts.command("retry")
def retry(cli: Invocation) -> None:
    """Send the failed messages again."""
    cli.show(cli.call(deliveries.retry_deliveries), output.message)


@alerts.command("dismiss")
def dismiss(cli: Invocation) -> None:
    """Give up on the failed messages."""
    cli.show(cli.call(deliveries.dismiss_deliveries), output.message)
