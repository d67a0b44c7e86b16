"""`board repo`: attaching a repository, and its set-up and checks."""

import shlex
import sys
import time
from pathlib import Path
from typing import Any

import click

from mustered.cli import output, text_input
from mustered.cli.commands import board_submodules
from mustered.cli.invocation import Invocation
from mustered.code import repositories
from mustered.code.checks import proposed_commands, trials
from mustered.model.code import Repository
from mustered.model.errors import MusteredError
from mustered.model.words import counted, sentence
from mustered.registry.action import Json
from mustered.store.git import checkouts, remotes
from mustered.store.json_rows import typed

_LOOK_SECONDS = 0.3
_RISK = (
    "Without a sandbox, the commands run what agents wrote as the server's user, who can read its keys\n"
    "and change its files."
)


def repo(
    cli: Invocation,
    key: str | None,
    url: str | None,
    *,
    token: bool,
    fetch: bool,
    remove: bool,
    trying: bool,
    stop: bool,
    **given: Any,
) -> None:
    names = {name: given.pop(name) for name in ("production", "development")}
    wanted = {"always": given.pop("approval"), "paths": given.pop("approval_for")}
    approval = {name: value for name, value in wanted.items() if value not in (None, ())}
    commands = {name: value for name, value in given.items() if value not in (None, ())}
    attached = [
        found
        for found in cli.call(repositories.list_repositories)["items"]
        if found["board"] == (key or found["board"]).upper()
    ]
    changing = url or token or any(names.values())
    if not (changing or commands or approval or fetch or remove or trying or stop):
        page = {"items": attached, "total": len(attached), "next": None, "problems": []}
        cli.show(page, lambda _: _repositories(attached))
        output.page_note(page, "No repository. Attach one with: mustered board repo KEY URL")
        for found in attached if not cli.as_json else ():
            _print_offer(found, _proposal(cli, found))
        return
    if not key:
        raise click.UsageError("Say which board.")
    if remove or stop:
        if commands or approval or trying or (remove and stop):
            raise click.UsageError(f"{'--remove' if remove else '--stop'} goes with no other change.")
        cli.show(
            cli.call(repositories.remove_repository if remove else trials.stop_check_trial, board=key), output.message
        )
        return
    found = None
    if changing:
        if not (url or attached):
            raise click.UsageError("Give the repository's URL.")
        here = (cli.folder or Path()) / Path(url or "").expanduser()
        address = str(here.resolve()) if url and not cli.login and here.is_dir() else url or attached[0]["url"]
        secret = text_input.secret("Token") if token else None
        found = cli.call(repositories.set_repository, board=key, url=address, token=secret, **names)
        board_submodules.mention(cli, found["board"])
    elif fetch:
        found = cli.call(repositories.fetch_repository, board=key)
    if commands:
        found = cli.call(repositories.set_checks, board=key, **commands)
    if approval:
        found = cli.call(repositories.set_required_approval, board=key, **approval)
    if found and not (trying and cli.as_json):
        cli.show(found, lambda each: _repositories([each]))
    if found and (changing or commands):
        _follow_up(cli, found, proposes=bool(url) and "checks" not in commands, asks="unsandboxed" not in commands)
    if trying:
        _try(cli, key)


def offer_to_attach(cli: Invocation, board: str) -> None:
    """After `init` in a code repository."""
    remote, workspace = remotes.find(cli.workspace), cli.workspace
    is_remote = remote and ":" in remote.url and ", " not in remote.url
    url = remote.url if remote and is_remote else str(checkouts.main_root(workspace.git_dir) or workspace.git_dir)
    later = f"  Let agents work on this code:  mustered board repo {board} {shlex.quote(url)}"
    if not (
        output.has_terminal() and click.confirm(f"Let agents work on {url}, on branches of their own?", True, err=True)
    ):
        output.note(later)
        return
    about = "The branch that reviewed work is merged into. With the default branch itself, there is no release step"
    try:
        development = click.prompt(about, "develop", err=True)
        found = cli.call(repositories.set_repository, board=board, url=url, development=development)
        board_submodules.mention(cli, board)
    except MusteredError as error:
        output.note(f"It was not attached: {error.message}\n{later}")
        return
    cli.show(found, lambda each: _repositories([each]))
    _follow_up(cli, found, proposes=True, asks=True)


def _follow_up(cli: Invocation, found: Json, *, proposes: bool, asks: bool) -> None:
    """Only a terminal is asked, and only an answer sets anything."""
    from mustered.cli.commands import sandbox

    board, is_asked = found["board"], output.has_terminal() and not cli.as_json
    proposal = _proposal(cli, found) if proposes else None
    if proposal and is_asked and _is_accepted(proposal):
        found = cli.call(repositories.set_checks, board=board, setup=proposal["setup"], checks=proposal["checks"])
        proposal = None
        if found["checks"]:
            output.note(f"Every merge must now pass them. Try them with: mustered board repo {board} --try")
    if proposes and not cli.as_json:
        _print_offer(found, proposal)
    if asks and is_asked and found["needs_consent"]:
        output.note(f"\n{sentence(found['obstacle'])}.\n{_RISK}")
        if click.confirm("Run them without a sandbox?", err=True):
            cli.call(repositories.set_checks, board=board, unsandboxed=True)
    sandbox.ask_about_network(cli)


def _is_accepted(proposal: Json) -> bool:
    output.note("\n".join(["", f"From {', '.join(proposal['sources'])}:", *_command_lines(proposal)]))
    return click.confirm("Use these commands?", True, err=True)


def _proposal(cli: Invocation, found: Json) -> Json:
    """For an unchecked board, where there is anything new to propose. A set-up that an operator gave stays."""
    if found["checks"]:
        return None
    proposal = cli.call(proposed_commands.propose_checks, board=found["board"])
    is_news = proposal["checks"] or (proposal["setup"] and not found["setup"])
    return proposal | {"setup": found["setup"] or proposal["setup"]} if is_news else None


def _print_offer(found: Json, proposal: Json) -> None:
    if found["checks"]:
        return
    options = ["--setup", proposal["setup"]] if proposal and proposal["setup"] != found["setup"] else []
    options += [word for check in (proposal and proposal["checks"]) or ["CMD"] for word in ("--check", check)]
    lead = f"From {', '.join(proposal['sources'])}" if proposal else "Name what they must pass"
    output.note(f"Merges on {found['board']} are unchecked. {lead}:")
    output.note(f"  mustered board repo {found['board']} {' '.join(map(_quoted, options))}")


def _quoted(word: str) -> str:
    """Double quotes are easier to read around single ones."""
    return f'"{word}"' if "'" in word and set(word).isdisjoint('"$`\\!') else shlex.quote(word)


def _try(cli: Invocation, key: str) -> None:
    trial = cli.call(trials.try_checks, board=key)
    if not cli.as_json:
        output.note(f"Trying the commands on {trial['repository']['development']}, at {trial['commit'][:10]}.")
    try:
        while not trial["is_over"]:
            time.sleep(_LOOK_SECONDS)
            trial = cli.call(trials.get_check_trial, board=key)
    except KeyboardInterrupt:
        cli.call(trials.stop_check_trial, board=key)
        raise
    if not trial["report"]:
        raise MusteredError(f"the trial has no result: {trial['trouble']}")
    results = [*filter(None, [trial["report"]["setup"]]), *trial["report"]["results"]]
    cli.show(trial, lambda _: _results(results, trial["repository"]))
    if results[-1]["result"] not in ("passed", "flaky"):
        raise click.exceptions.Exit(1)


def _results(results: list[Json], repository: Json) -> None:
    left = [*filter(None, [repository["setup"]]), *repository["checks"]][len(results) :]
    rows = [(each["result"], f"{each['seconds']:.1f}", each["command"]) for each in results]
    output.table(
        ("RESULT", "SECONDS", "COMMAND"), [*rows, *(("not run", "", each) for each in left)], stretch="COMMAND"
    )
    for each in (result for result in results if result["log"]):
        output.text(f"\n$ {each['command']}", bold=True)
        output.text(each["log"])


def _repositories(found: list[Json]) -> None:
    """A terminal's table would cut a command short, so there they follow it."""
    headers = ("BOARD", "REPOSITORY", "PRODUCTION", "DEVELOPMENT", "TROUBLE", "CHECKS", "SET-UP")
    is_terminal, rows = sys.stdout.isatty(), []
    for r in found:
        commands = (counted(len(r["checks"]), "check"), "") if is_terminal else (" && ".join(r["checks"]), r["setup"])
        place = (r["board"], typed(Repository, r).name, r["production"], r["development"], r["trouble"])
        rows.append((*place, commands[0] if r["checks"] else "unchecked", commands[1]))
    output.table(headers, rows, stretch="REPOSITORY")
    for each in found:
        if is_terminal and (lines := _command_lines(each)):
            where = ", also without a sandbox" * each["unsandboxed"]
            longest = counted(each["check_minutes"], "minute")
            output.text(f"\nThe commands of {each['board']} run for up to {longest} each{where}:")
            output.text("\n".join(lines))
        if each["always_needs_approval"] or each["approval_paths"]:
            which = (
                "every merge" if each["always_needs_approval"] else f"changes to {', '.join(each['approval_paths'])}"
            )
            output.note(f"{each['board']} requires a person's approval for {which}.")
        if each["preview"]:
            output.note(f"Previews of {each['board']} run: {each['preview']}")
        if each["preview_obstacle"]:
            output.note(f"warning: {each['preview_obstacle']} ({each['preview_fix']})")
        if each["fix"]:
            output.note(f"Name the branch that took its place: {each['fix']}")
        if each["obstacle"]:
            output.note(f"warning: nothing can land on {each['board']}: {each['obstacle']} ({each['obstacle_fix']})")


def _command_lines(found: Json) -> list[str]:
    return [*[f"  set-up  {found['setup']}"] * bool(found["setup"]), *(f"  check   {each}" for each in found["checks"])]
