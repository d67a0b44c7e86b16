"""Commands for members and their keys."""

from typing import IO, Any

import click

from mustered.cli import dependents, options, output, text_input
from mustered.cli.invocation import Invocation, group
from mustered.registry.action import Json
from mustered.tracker.shapes import Page
from mustered.tracker.team import absence, invitations, keys, members, signin_resets

_name = click.option("--name", help="The name shown for them.")
_role = click.option("--role", help="owner, admin or member.")
_github = click.option("--github", metavar="LOGIN", help="Edits made on GitHub's site under this login are theirs.")
_me_or_handle = click.argument("handle", default="me", shell_complete=options.HANDLES)
_limits = click.option("-b", "--body", metavar="TEXT", help="An agent's role and hard limits, in Markdown.")


def _members(found: list[Json]) -> None:
    columns = ("handle", "role", "name", "open_items", "skills", "emails", "github", "away_until", "delegate")
    headers = ("HANDLE", "ROLE", "NAME", "OPEN", "SKILLS", "EMAILS", "GITHUB", "AWAY UNTIL", "DELEGATE")
    output.table(headers, ([m[column] for column in columns] for m in found), stretch="EMAILS")


def _member(found: Json) -> None:
    _members([found])


@group()
def member() -> None:
    """List, add, change and remove people and agents."""


@member.command("list")
@options.at
def list_members(cli: Invocation) -> None:
    """List the members."""
    cli.show(cli.call(members.list_members, limit=0), lambda page: _members(page["items"]))


@member.command("show")
@options.handle
def show_member(cli: Invocation, handle: str) -> None:
    """Show a member, with an agent's role and hard limits."""

    def render(found: Json) -> None:
        _member(found)
        if found["description"]:
            output.text(f"\n{found['description']}")

    cli.show(cli.call(members.get_member, handle=handle), render)


@member.command("add")
@click.argument("handle")
@click.option("--agent", is_flag=True, help="An agent, not a person.")
@_name
@_role
@click.option("--email", "emails", multiple=True, help="An address that they commit with; repeat for more.")
@_github
@click.option("--skill", "skills", multiple=True, shell_complete=options.SKILLS, help="A skill; repeat for more.")
@_limits
@text_input.from_file
@options.propose
def add_member(cli: Invocation, body: str | None, file: IO[bytes] | None, **fields: Any) -> None:
    """Add a person or an agent."""
    cli.show(cli.call(members.add_member, description=text_input.given(body, file), **fields), _member)


@member.command("edit")
@options.handle
@_name
@_role
@click.option("--email", "add_emails", multiple=True, help="Add an address.")
@click.option("--remove-email", "remove_emails", multiple=True, help="Remove an address.")
@_github
@click.option("--skill", "add_skills", multiple=True, shell_complete=options.SKILLS, help="Add a skill.")
@click.option("--remove-skill", "remove_skills", multiple=True, shell_complete=options.SKILLS, help="Remove a skill.")
@_limits
@text_input.from_file
@options.propose
def edit_member(cli: Invocation, body: str | None, file: IO[bytes] | None, **fields: Any) -> None:
    """Change a member."""
    cli.show(cli.call(members.update_member, description=text_input.given(body, file), **fields), _member)


@member.command("away")
@_me_or_handle
@click.option("--until", required=True, metavar="DATE", help="The last day away, as 2027-08-15, or a date and time.")
@click.option("--delegate", metavar="HANDLE", shell_complete=options.HANDLES, help="The person who stands in.")
@options.propose
def go_away(cli: Invocation, **arguments: Any) -> None:
    """Send your routed work, questions and alerts, or another person's, to a delegate for a while."""
    cli.show(cli.call(absence.set_away, **arguments), _member)


@member.command("back")
@_me_or_handle
@options.propose
def come_back(cli: Invocation, handle: str) -> None:
    """End an absence early."""
    cli.show(cli.call(absence.set_back, handle=handle), _member)


@member.view(invitations.Invitation)
def _invitation(found: Json) -> None:
    output.text(found["url"])


@member.command("reset")
@options.handle
@click.option("--cancel", is_flag=True, help="End the reset link that is open.")
@click.option("--unlock-chats", is_flag=True, help="Give back the chats that a reset locked.")
def reset_member(cli: Invocation, handle: str, cancel: bool, unlock_chats: bool) -> None:
    """Print a link that lets a locked-out person back in. The whole team is told."""
    if cancel and unlock_chats:
        raise click.UsageError("Give --cancel or --unlock-chats, not both.")
    if cancel or unlock_chats:
        cli.show(
            cli.call(signin_resets.cancel_reset if cancel else signin_resets.unlock_chats, handle=handle),
            output.message,
        )
    else:
        cli.show(cli.call(signin_resets.reset_signin, handle=handle), lambda link: output.text(link["url"]))


@member.view(Page[signin_resets.Reset])
def _resets(page: Json) -> None:
    rows = ((r["handle"], r["by"], output.moment(r["made"]), output.moment(r["used"])) for r in page["items"])
    output.table(("HANDLE", "BY", "MADE", "USED"), rows)
    output.page_note(page, "No sign-in was ever reset.")


@member.command("remove")
@options.handle
@options.propose
@dependents.yes
def remove_member(cli: Invocation, yes: bool, handle: str) -> None:
    """Remove a member. Their open work is routed again, and their history stays theirs."""
    dependents.warn(cli, "member", handle, yes=yes)
    cli.show(cli.call(members.remove_member, handle=handle), output.message)


@group()
def key() -> None:
    """Make, list and revoke API keys."""


@key.view(keys.NewKey)
def _new_key(found: Json) -> None:
    output.text(found["key"])


@key.view(Page[keys.KeyShape])
def _keys(page: Json) -> None:
    rows = ((k["id"], k["handle"], output.moment(k["created"]), k["name"]) for k in page["items"])
    output.table(("ID", "HANDLE", "CREATED", "NAME"), rows)
    output.page_note(page, "No keys. Make one with: mustered key create HANDLE")


@group()
def sso() -> None:
    """Let invited people sign in with Google or another OpenID Connect provider."""


@sso.command("add")
@click.argument("name")
@click.option("--client-id", required=True, help="The client id that the provider gave you.")
@click.option("--issuer", metavar="URL", help="Not needed for the name google.")
def add_sso(cli: Invocation, **arguments: Any) -> None:
    """Add a provider. Its client secret is asked for, or read from standard input."""
    secret = text_input.secret("Client secret")
    cli.show(cli.call(invitations.add_identity_provider, client_secret=secret, **arguments), output.message)


@sso.command("edit")
@click.argument("name")
@click.option("--client-id", help="The client id that the provider gave you.")
@click.option("--issuer", metavar="URL", help="Its issuer URL.")
def edit_sso(cli: Invocation, **arguments: Any) -> None:
    """Change a provider. A new client secret is asked for, or read from standard input; a blank one keeps the old."""
    secret = text_input.secret("Client secret (blank keeps it)")
    cli.show(cli.call(invitations.update_identity_provider, client_secret=secret, **arguments), output.message)


@sso.view(Page[invitations.IdentityProvider])
def _providers(page: Json) -> None:
    output.table(("NAME", "ISSUER"), ((found["name"], found["issuer"]) for found in page["items"]), stretch="ISSUER")
