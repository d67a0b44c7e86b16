"""Commands for connecting GitHub."""

from typing import IO, Any

import click

from mustered.cli import findings, options, output, text_input
from mustered.cli.invocation import Invocation, group
from mustered.code.forges.github import setup
from mustered.registry.action import Json
from mustered.tracker.shapes import Page
from mustered.transfer.github_issues import issue_setup

_NOT_CONNECTED = "GitHub is not connected. Use: mustered github create-app, or mustered github token"
_REPLACE = "Replace it?"
_connecting = options.together(
    click.option("--url", help="The address of GitHub Enterprise."),
    click.option("--api-url", metavar="URL", help="Its API, where that is not at the usual place."),
    click.option("--yes", is_flag=True, help="Agree to forget the App that is connected now."),
)


@group()
def github() -> None:
    """Connect GitHub, through an App or a personal token."""


@github.view(setup.GitHubStatus)
def _status(found: Json) -> None:
    if not found["url"]:
        output.note(_NOT_CONNECTED)
        return
    app = found["app"]
    way = f"the App {app['name']}" if app else f"the personal token of {found['login']}"
    output.text(f"{found['url']}, through {way}" + ", which is the server's" * found["borrowed"])
    for each in found["installations"]:
        only = f", for {', '.join(each['repositories'])}" if each["repositories"] else ""
        output.text(
            f"Installed on {each['account']}{only}. It {'can' if each['workflows'] else 'cannot'} change workflows."
        )
    if not found["connected"]:
        output.note("No installation yet. Use: mustered github install, or mustered github link ACCOUNT")
    output.text(f"Last webhook: {output.moment(found['last_delivery']) or 'none, so it is polled'}")
    if found["rate_limited_until"]:
        output.text(f"Rate limited until {output.moment(found['rate_limited_until'])}")


@github.command("check")
def check(cli: Invocation) -> None:
    """Ask GitHub whether the credential works, and whether the board can be pushed there. Exits 1 on a fault."""
    found = cli.call(setup.check_github)
    if not found["items"]:
        output.note(_NOT_CONNECTED)
    findings.show(cli, found)


@github.command("create-app")
@click.option("--owner", metavar="ACCOUNT", help="The GitHub organization that owns it. The default is your account.")
@click.option("--workflows", is_flag=True, help="Let agents add and change CI workflows.")
@click.option("--public", is_flag=True, help="Let accounts other than its owner install it.")
@_connecting
def create_app(cli: Invocation, **arguments: Any) -> None:
    """Print the link that creates an App and installs it."""
    cli.show(cli.confirmed(setup.create_github_app, _REPLACE, **arguments), _next)


@github.command("app")
@click.argument("app_id")
@click.argument("key_file", type=click.File("rb"))
@click.option(
    "--client-secret",
    is_flag=True,
    help="Read its client secret from standard input, so that the server's other organizations can use it.",
)
@_connecting
def set_app(cli: Invocation, key_file: IO[bytes], client_secret: bool, **arguments: Any) -> None:
    """Connect an App that you have, by its id and private key."""
    arguments["private_key"] = text_input.given(None, key_file)
    arguments["client_secret"] = text_input.secret("Client secret") if client_secret else None
    cli.show(cli.confirmed(setup.set_github_app, _REPLACE, **arguments), output.message)


@github.command("token")
@_connecting
def set_token(cli: Invocation, **arguments: Any) -> None:
    """Connect with a personal token, read from standard input."""
    token = text_input.secret("Personal token")
    cli.show(cli.confirmed(setup.set_github_token, _REPLACE, token=token, **arguments), output.message)


@github.view(setup.Next)
def _next(step: Json) -> None:
    if step["url"]:
        output.text(step["url"])
        output.note(f"{step['message']}, in a browser that is signed in to Mustered as you, while the server runs.")
    else:
        output.message(step)


@github.command("repos")
@click.argument("words", nargs=-1)
def repositories(cli: Invocation, words: tuple[str, ...]) -> None:
    """Find the repositories that a board can use."""

    def render(page: Json) -> None:
        rows = ((r["full_name"], r["default_branch"], r["clone_url"], r["description"]) for r in page["items"])
        output.table(("REPOSITORY", "BRANCH", "URL", "DESCRIPTION"), rows, stretch="URL")
        if page["total"] > len(page["items"]):
            output.note(f"Showing {len(page['items'])} of {page['total']}. Give more of the name.")
        output.page_note(page, "No repository matches.")

    cli.show(cli.call(setup.search_github_repositories, query=" ".join(words)), render)


@github.view(setup.Webhook)
def _webhook(made: Json) -> None:
    output.text(f"Payload URL: {made['url']}\nSecret: {made['secret']}\nEvents: {', '.join(made['events'])}")
    output.note("The secret is not shown again, and any older one no longer works.")


@group("issues")
def issue_commands() -> None:
    """Keep a board in step with a repository's issues."""


github.add_command(issue_commands)


@issue_commands.view(Page[issue_setup.IssueSync])
def _issue_syncs(page: Json) -> None:
    rows = ((s["board"], s["repository"], output.moment(s["looked"]), s["trouble"]) for s in page["items"])
    output.table(("BOARD", "REPOSITORY", "LOOKED", "TROUBLE"), rows, stretch="TROUBLE")
    output.page_note(page, "No board is in step with GitHub. Use: mustered github issues on OWNER/NAME")
