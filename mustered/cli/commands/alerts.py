"""Commands for where your alerts go."""

from mustered.cli import output
from mustered.cli.invocation import group
from mustered.messaging import deliveries, link_actions
from mustered.registry.action import Json
from mustered.tracker.shapes import Page


@group()
def alerts() -> None:
    """Get your alerts on Telegram or Slack."""


@alerts.view(Page[link_actions.LinkShape])
def _links(page: Json) -> None:
    rows = (
        (
            e["service"],
            e["account"] or ("not linked" if e["connected"] else "not connected"),
            output.moment(e["linked"]),
        )
        for e in page["items"]
    )
    output.table(("SERVICE", "ACCOUNT", "SINCE"), rows)


@alerts.view(link_actions.NewCode)
def _code(found: Json) -> None:
    output.text(found["instructions"])


@alerts.view(Page[deliveries.Delivery])
def _outbox(page: Json) -> None:
    rows = (
        (output.moment(m["created"]), m["service"], m["to"], m["status"], m["text"], m["cause"]) for m in page["items"]
    )
    output.table(("CREATED", "SERVICE", "TO", "STATUS", "TEXT", "CAUSE"), rows, stretch="CAUSE")
    output.page_note(page, "Everything was delivered.")
