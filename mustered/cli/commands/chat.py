"""Chatting in a terminal."""

import sys
import time
from contextlib import ExitStack, suppress
from typing import IO

import click

from mustered.chat import conversations
from mustered.cli import output, text_input
from mustered.cli.commands import agents
from mustered.cli.invocation import Invocation, command
from mustered.model.errors import MusteredError, NotFound
from mustered.registry.action import Json
from mustered.tracker.sync import leadership

_POLL_SECONDS = 0.2


@command("chat")
@click.argument("words", metavar="[MESSAGE]", nargs=-1)
@text_input.from_file
@click.option("-t", "--thread", metavar="ID", help="Continue this thread.")
@click.option("-c", "--continue", "latest", is_flag=True, help="Continue your latest thread.")
@click.option("--list", "task", flag_value="list", help="List your threads.")
@click.option("--show", "task", flag_value="show", help="Print the thread.")
@click.option("--delete", "task", flag_value="delete", help="Delete the thread.")
def chat_command(
    cli: Invocation, words: tuple[str, ...], file: IO[bytes] | None, thread: str | None, latest: bool, task: str | None
) -> None:
    """Ask the chat agent. With no message, hold a conversation.

    The agent picks a skill that fits. A message that starts with /NAME goes straight to that skill.
    """
    text = text_input.given(" ".join(words) or None, file)
    thread = thread or (_latest(cli) if latest else None)
    if task and text is not None:
        raise click.UsageError(f"--{task} takes no message. Name a thread with --thread.")
    if task == "list":
        cli.show(cli.call(conversations.list_threads, limit=0), _threads)
    elif task and not thread:
        raise click.UsageError(f"--{task} needs --thread or --continue.")
    elif task == "show":
        cli.show(cli.call(conversations.get_thread, thread=thread, limit=0), _history)
    elif task == "delete":
        cli.show(cli.call(conversations.delete_thread, thread=thread), output.message)
    elif text is not None:
        ask_once(cli, text, thread)
    elif output.has_terminal():
        _converse(cli, thread)
    else:
        raise click.UsageError("The message is missing. Give it, or use --file.")


def ask_once(cli: Invocation, text: str, thread: str | None) -> None:
    sent = cli.call(conversations.send_message, text=text, thread=thread)
    cli.show(_answer(cli, sent), lambda turn: output.text(turn["reply"]))
    if output.has_terminal() and not cli.as_json:
        output.text(f"Go on with: mustered chat -t {sent['id']}", err=True, dim=True)


def _converse(cli: Invocation, thread: str | None) -> None:
    with suppress(ImportError):
        import readline  # noqa: F401  # Importing it gives the prompt line editing and history.
    if thread:
        _history(cli.call(conversations.get_thread, thread=thread, limit=5))
    output.text("/NAME goes straight to a skill. Ctrl-C stops a reply, and Ctrl-D leaves.", err=True, dim=True)
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            if not (text := input("> ").strip()):
                continue
            try:
                sent = cli.call(conversations.send_message, text=text, thread=thread)
                thread = sent["id"]
                output.text(f"{_answer(cli, sent)['reply']}\n")
            except MusteredError as error:
                output.error(error)
            except KeyboardInterrupt:
                output.note(" Stopped.")
    output.text(f"\nGo on with: mustered chat -t {thread}" if thread else "", err=True, dim=True)


def _answer(cli: Invocation, sent: Json) -> Json:
    """The turn that was just sent, once it is answered."""
    number, said, hosted = sent["turns"][-1]["number"], None, None
    try:
        with ExitStack() as server:
            while True:
                turns = cli.call(conversations.get_thread, thread=sent["id"])["turns"]
                turn = next(turn for turn in turns if turn["number"] == number)
                if turn["status"] == "answered":
                    return turn | {"thread": sent["id"]}
                if turn["status"] == "failed":
                    raise MusteredError(turn["note"], hint=turn["run"] and f"mustered run show {turn['run']}")
                saying = turn["note"] or (turn["progress"] if sys.stderr.isatty() else None)
                if saying and saying != said:
                    output.text(said := saying, err=True, dim=True)
                due = next(each for each in turns if each["status"] == "working")
                if due["run"] != hosted and not due["note"]:
                    server.close()
                    # Another chat's own server, which hosts nothing else, may have to end first.
                    if not (cli.login or leadership.is_dispatching(cli.workspace)):
                        server.enter_context(agents.a_server_for(cli, hosted := due["run"]))
                time.sleep(_POLL_SECONDS)
    except KeyboardInterrupt:
        cli.call(conversations.stop_replying, thread=sent["id"])
        raise


def _latest(cli: Invocation) -> str:
    for thread in cli.call(conversations.list_threads, limit=0)["items"]:
        if not thread["service"]:
            return str(thread["id"])
    raise NotFound("you have no thread to continue", hint="leave out --continue to start one")


def _threads(page: Json) -> None:
    rows = ((t["id"], output.moment(t["updated"]), t["service"], t["title"]) for t in page["items"])
    output.table(("ID", "WHEN", "WHERE", "TITLE"), rows, stretch="TITLE")
    output.page_note(page, "No threads.")


def _history(thread: Json) -> None:
    for turn in thread["turns"]:
        output.text(f"{turn['author']}: {turn['text']}", bold=True)
        output.text(f"{turn['reply'] or turn['note'] or turn['progress']}\n")
