"""The written list of what a release would ship, kept current in its approval tasks and on a hosted forge."""

import hashlib
import re
from dataclasses import replace
from datetime import timedelta

from mustered.code.mirrors.mirror import Mirror
from mustered.code.pulls import release_branches, release_contents
from mustered.code.pulls.release_contents import Contents
from mustered.model.code import Pull
from mustered.model.frozen import frozen
from mustered.model.names import BOARD_KEY, code_span
from mustered.model.times import instant
from mustered.rules.change_descriptions import shorten
from mustered.store.session import DAEMON, Session
from mustered.store.state import repositories
from mustered.store.state.records import Table
from mustered.store.transaction import Transaction
from mustered.tracker.items import edits

_HEADING = "## What would ship"
_ROW = rf" *- (?:{BOARD_KEY}-\d|[`…])[^\r\n]*"
_LIST = re.compile(rf"^{_HEADING}\r?\n\r?\nAs of [^\r\n]*(?:\r?\n{_ROW})*", re.MULTILINE)
_MOST_LINES = 100
"""Of items, and of commits."""
_PAUSE_FOR_A_ROW = timedelta(milliseconds=10)


@frozen
class _Written:
    branches: str = ""
    board: str = ""
    digest: str = ""
    rests_until: str = ""
    """A long list takes a while to work out, so it is not done again for each commit to a busy board."""


_WRITTEN = Table("release list", _Written)
"""By a repository's id and its production branch."""


def follow(mirror: Mirror) -> None:
    """Bring the lists of the repository's open releases up to date. It is cheap where nothing has changed."""
    session = mirror.session
    for repository in mirror.boards.values():
        if not (repository.has_releases and (pull := release_branches.open_release_of(mirror, repository))):
            continue
        last = _WRITTEN.get(session.state, _key(pull)) or _Written()
        is_board_news = last.board != session.view.head and last.rests_until <= instant(session.now)
        if is_board_news or last.branches != _branches(mirror, pull):
            # A landing that held the mirror has written its proof meanwhile.
            with mirror.held(), Session.open(session.workspace, DAEMON) as now:
                current = replace(mirror, session=now)
                pull = release_branches.open_release_of(current, repository)
                if pull and (contents := release_contents.of_release(current, pull, _MOST_LINES)):
                    write(current, pull, contents)


def write(mirror: Mirror, pull: Pull, contents: Contents) -> None:
    """It expects the mirror to be held."""
    session = mirror.session
    text = session.mask(as_markdown(contents))
    digest = hashlib.sha256(f"{pull.number} {text}".encode()).hexdigest()

    def rewrite(tx: Transaction) -> None:
        for task in (task for task_id in tasks for task in tx.view.matching(task_id)):
            if (
                task.is_open
                and not task.broken
                and (described := with_list(task.description, text)) != task.description
            ):
                edits.change(tx, task, {}, described)

    if digest != (_WRITTEN.get(session.state, _key(pull)) or _Written()).digest:
        tasks = repositories.items_of(session.state, pull, approves=True)
        Transaction.run(session.workspace, DAEMON, rewrite)
        mirror.forge.revise_body(pull.number, lambda body: with_list(body, text))
    rest = instant(session.now + _PAUSE_FOR_A_ROW * ((contents.item_count + contents.commit_count) // 100 * 100))
    _WRITTEN.put(session.state, _key(pull), _Written(_branches(mirror, pull), session.view.head, digest, rest))


def as_markdown(contents: Contents) -> str:
    """Titles and subjects are code, so that they mention nobody and close no issue on a forge."""
    items, commits = contents.items[:_MOST_LINES], contents.commits[:_MOST_LINES]
    lines = [f"As of commit {contents.commit[:10]}, and kept current by Mustered. {contents.summary}"]
    for item in items:
        flags = f" **Not passed:** {'; '.join(item.flags)}." if item.flags else ""
        lines.append(f"{'  ' * bool(item.parent)}- {item.ref} {code_span(shorten(item.title))}{flags}")
    lines += _rest(contents.item_count - len(items), "items")
    lines += [f"- `{commit.id[:10]}` {code_span(shorten(commit.subject))} belongs to no item." for commit in commits]
    lines += _rest(contents.commit_count - len(commits), "commits")
    return "\n".join((_HEADING, "", *lines))


def _rest(number: int, what: str) -> list[str]:
    return [f"- …and {number:,} more of the {what}, which `mustered pr show` and the release's page list."] * bool(
        number
    )


def with_list(text: str, listed: str) -> str:
    """What people wrote around the list stays. A new one goes first, where no unclosed markup can hide it."""
    revised, found = _LIST.subn(lambda _: listed, text, count=1)
    return revised if found else "\n\n---\n\n".join(filter(None, (listed, text.strip())))


def _branches(mirror: Mirror, pull: Pull) -> str:
    return f"{pull.number} {pull.head_commit} {mirror.tip(pull.base)}"


def _key(pull: Pull) -> str:
    return f"{pull.repository} {pull.base}"
