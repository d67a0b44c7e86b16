"""`board submodules`: where a repository's submodules may be fetched from."""

import click

from mustered.cli import output, text_input
from mustered.cli.invocation import Invocation
from mustered.code import submodule_access


def submodules(cli: Invocation, key: str, allow: str | None, forbid: str | None, *, token: bool) -> None:
    if (allow and forbid) or (token and not allow):
        raise click.UsageError("Give --allow, with or without --token, or else --forbid.")
    if allow:
        secret = text_input.secret("Token") if token else None
        cli.show(cli.call(submodule_access.allow_submodule, board=key, url=allow, token=secret), output.message)
    elif forbid:
        cli.show(cli.call(submodule_access.forbid_submodule, board=key, url=forbid), output.message)
    else:
        page = cli.call(submodule_access.list_submodules, board=key)
        rows = [(each["path"], each["url"], each["access"]) for each in page["items"]]
        cli.show(page, lambda _: output.table(("PATH", "ADDRESS", "FETCHED"), rows, stretch="ADDRESS"))
        output.page_note(page, "The repository has no submodule.")


def mention(cli: Invocation, key: str) -> None:
    """After attaching, which has allowed some."""
    if found := cli.call(submodule_access.list_submodules, board=key)["items"]:
        lines = "".join(f"\n  {each['url']}: {each['access']}" for each in found)
        output.note(f"Its submodules, which `mustered board submodules {key}` allows and forbids:{lines}")
