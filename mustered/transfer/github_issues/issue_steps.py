"""Bringing a board and its repository's issues into step.

GitHub is changed only where an issue and its item disagree, so a change that comes back finds nothing to do.
Which item is an issue's is kept in the state. Before that, the item's `source` must say so, and the import
ledger as it was when an operator switched the sync on.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from enum import Enum, auto
from functools import partial

from propcache.api import cached_property

from mustered.code.forges.github import connections, tokens
from mustered.code.forges.github.api import Declined, Json
from mustered.model.boards import Stage
from mustered.model.errors import Refused
from mustered.model.frozen import frozen
from mustered.model.items import Item, LinkKind
from mustered.model.names import new_id
from mustered.store.conditions import having
from mustered.store.git.objects import Objects
from mustered.store.index import lists, timeline
from mustered.store.session import DAEMON, Session
from mustered.store.state.issue_syncs import Pairing
from mustered.store.state.records import Table
from mustered.store.transaction import Transaction
from mustered.tracker.items import comments
from mustered.tracker.team import alerts
from mustered.transfer.imports import earlier_imports, item_writer
from mustered.transfer.imports.source_records import IMPORTED, STRANGER, Record
from mustered.transfer.imports.sources import github_records
from mustered.transfer.imports.sources.github_records import KIND, Issues

_ISSUES_A_COMMIT = 20
_MOST_HELD = 100
"""Of the issues that strangers opened since the sync began. Anyone can open any number."""


@frozen
class Link:
    """An issue and its item, as they were last seen together."""

    item: str
    item_is_open: bool
    head: str
    issue_is_open: bool
    updated: str
    seen: str
    """A digest of the issue as GitHub gave it."""
    content: str
    """A digest of what comes in, which leaves out whether it is open."""


class Move(Enum):
    NONE = auto()
    PUSH = auto()
    PULL = auto()
    PULL_FROM_STRANGER = auto()


@frozen
class Step:
    issue: Json
    record: Record
    item: Item | None
    link: Link | None
    move: Move

    @property
    def is_open(self) -> bool:
        return bool(self.issue["state"] == "open")

    @property
    def content(self) -> str:
        extra = {key: value for key, value in self.record.extra.items() if key != "state_reason"}
        return earlier_imports.digest(repr(replace(self.record, stage=None, closed=None, extra=extra)))


class Steps:
    def __init__(self, session: Session, pairing: Pairing) -> None:
        self._session, self._pairing, self._origin = session, pairing, pairing.repository.lower()
        self._table = Table(f"github-issues-link {pairing.board} {pairing.repository_id}", Link)
        self._links = self._table.all(session.state)
        self._waiting = Table(f"github-issues-waiting {pairing.board} {pairing.repository_id}", bool)
        self._coming = Table(f"github-issues-coming {pairing.board} {pairing.repository_id}", bool)
        """The issues whose items are being filed: a crash may come between that commit and their link."""
        self._declined: Declined | None = None

    @cached_property
    def _issues(self) -> Issues:
        db, name = self._session.state, self._pairing.repository
        api = tokens.for_repository(db, connections.require(db), name)
        issues = Issues(api, name, self._session.view, adds_members=False)
        if issues.repository["id"] != self._pairing.repository_id:
            raise Refused(f"{name} is now the name of another repository")
        return issues

    @cached_property
    def _item_ids(self) -> dict[str, str]:
        """By the issue's number. The ledger has those that an import or an earlier leader brought."""
        return self._recorded(self._session.view.head) | {key: link.item for key, link in self._links.items()}

    @cached_property
    def _vouched(self) -> dict[str, str]:
        return self._recorded(self._pairing.vouched)

    def _recorded(self, commit: str) -> dict[str, str]:
        if not (objects := Objects(self._session.workspace.git_dir)).has(commit):
            return {}
        entries = earlier_imports.read(
            objects, commit, self._pairing.board, KIND, self._origin, self._session.view
        ).entries
        return {key: entry.item for key, entry in entries.items() if key.isdecimal()}

    def take(self, since: str | None, *, polls: bool) -> str | None:
        """Returns the time of the latest change on GitHub that is dealt with."""
        listed = self._changed_on_github(since) if polls else {}
        turned = self._turned_here(polls=polls)
        found = {key: issue for key, issue in listed.items() if self._is_news(key, issue) or key in turned}
        found = self._within_room(found) if polls else found
        for key, item in turned.items():
            if issue := found.get(key) or self._issues.one(key):
                found[key] = issue
            else:
                # It was deleted or transferred, and is asked for again only when its item next turns.
                gone = Link(item.id, item.is_open, self._session.view.head, item.is_open, "", "", "")
                self._table.put(self._session.state, key, gone)
        ordered = sorted(found.values(), key=lambda issue: issue["number"])
        for start in range(0, len(ordered), _ISSUES_A_COMMIT):
            self._carry_out(
                [step for issue in ordered[start : start + _ISSUES_A_COMMIT] if (step := self._plan(issue))]
            )
        if self._declined:
            raise self._declined
        return max((issue["updated_at"] for issue in listed.values()), default=since)

    def _changed_on_github(self, since: str | None) -> dict[str, Json]:
        """Latest first, so that an issue which changes meanwhile makes no other slip between two pages."""
        order = {"sort": "updated", "direction": "desc"}
        recent = list(self._issues.listed(state="all", since=since or self._pairing.started, **order))
        if since is None:
            # The next look goes on from the first list, so it misses nothing that changed before the second.
            latest = max((issue["updated_at"] for issue in recent), default=self._pairing.started)
            recent += [i for i in self._issues.listed(state="open", **order) if i["updated_at"] <= latest]
        return {self._issues.key(issue): issue for issue in recent}

    def _turned_here(self, *, polls: bool) -> dict[str, Item]:
        """The items that closed or opened, by issue. A poll adds open ones that were never seen with theirs."""
        view = self._session.view
        is_open = lists.openness(view)
        seen = {key: (item_id, False) for key, item_id in self._item_ids.items()} if polls else {}
        seen |= {key: (link.item, link.item_is_open) for key, link in self._links.items()}
        turned = {key: view.matching(item)[0] for key, (item, was) in seen.items() if is_open.get(item, was) != was}
        return {key: item for key, item in turned.items() if self._is_pair(key, item)}

    def _is_pair(self, key: str, item: Item) -> bool:
        """Any commit can edit the ledger and `source`, so they alone pair no item with an issue."""
        if key in self._links:
            return True
        if item.source != (source := github_records.batch(self._origin, (), ()).source(key)):
            cause = f"the record of imports gives it to {item.ref}, whose source is not {source}."
        elif self._vouched.get(key) == item.id or self._coming.get(self._session.state, key):
            return True
        else:
            cause = f"a commit gave it to {item.ref} after the sync began. If that was an import, switch it on again."
        self._tell(f"Issue {key} of {self._pairing.repository} is not kept in step: {cause}", about="unpaired")
        return False

    def _within_room(self, found: Mapping[str, Json]) -> dict[str, Json]:
        """Strangers' new issues that find no room wait on GitHub, and come in oldest first."""
        db, pairing = self._session.state, self._pairing
        waiting = self._waiting.all(db).keys()
        new = {key for key, issue in found.items() if key not in self._item_ids and self._would_be_held(issue)}
        kept = {key: issue for key, issue in found.items() if key not in new}
        new = {key for key in new if found[key]["state"] == "open"}
        if not (new or waiting):
            return kept
        held = lists.OPEN & having(board=pairing.board) & lists.held_since(STRANGER, pairing.started)
        room = max(_MOST_HELD - self._session.view.count(held), 0)
        for key in waiting & self._item_ids.keys():
            self._waiting.delete(db, key)
        queue = sorted(new | (waiting - self._item_ids.keys()), key=int)
        for key in queue[:room]:
            if (issue := found.get(key) or self._issues.one(key)) and issue["state"] == "open":
                kept[key] = issue
            else:
                self._waiting.delete(db, key)
        for key in set(queue[room:]) - waiting:
            self._waiting.put(db, key, True)
        if queue[room:] and not waiting:
            self._tell(
                f"{pairing.board} holds {_MOST_HELD} new issues from strangers. More wait on GitHub until some of "
                "these are taken up or closed.",
                about="strangers",
            )
        return kept

    def _would_be_held(self, issue: Json) -> bool:
        return not self._is_old(issue) and not self._issues.trusts(issue["user"], issue.get("author_association"))

    def _tell(self, text: str, about: str) -> None:
        """Once a day, however many issues it is true of."""
        once = f"issues {self._pairing.board} {about} {self._session.now:%F}"
        alerts.alert(self._session, alerts.operators(self._session), text, once=once, page="/settings/github")

    def _is_news(self, key: str, issue: Json) -> bool:
        return key not in self._links or self._links[key].seen != _digest(issue)

    def _plan(self, issue: Json) -> Step | None:
        key, issues = self._issues.key(issue), self._issues
        item, link = next(iter(self._session.view.matching(self._item_ids.get(key, ""))), None), self._links.get(key)
        if item is None and (key in self._item_ids or (issue["state"] != "open" and self._is_old(issue))):
            return None
        if item and not self._is_pair(key, item):
            return None
        move = Move.NONE
        if item and item.is_open != (issue["state"] == "open"):
            # A list can lag behind a change that was only just made.
            if (issue := issues.one(key)) is None:
                return None
            move = self._who_wins(issue, item, link)
        said = issues.below(issue, "comments") if issue["comments"] else []
        return Step(issue, issues.record(issue, said, issues.parent(issue)), item, link, move)

    def _is_old(self, issue: Json) -> bool:
        return datetime.fromisoformat(issue["created_at"]) < datetime.fromisoformat(self._pairing.started)

    def _who_wins(self, issue: Json, item: Item, link: Link | None) -> Move:
        """The side that closed or reopened since they were last seen. Where both did, the later one."""
        is_open = issue["state"] == "open"
        if item.is_open == is_open or item.broken or item.stage is Stage.UNKNOWN:
            return Move.NONE
        turns = [each for each in self._issues.below(issue, "events") if each["event"] in ("closed", "reopened")]
        last: Json = max(reversed(turns), key=lambda turn: turn["created_at"], default={})
        when_there = last.get("created_at") or issue["closed_at"] or ""
        when_here = self._last_turn(item, link)
        here = when_here is not None or (link is not None and link.item_is_open != item.is_open)
        there = (link.issue_is_open != is_open or when_there > link.updated) if link else bool(when_there)
        if here and not (there and (when_here or "") < when_there):
            return Move.PUSH
        if not there:
            return Move.NONE
        # Only its author, of all who may not triage, can close or reopen an issue.
        actor = last.get("actor") or issue["user"]
        is_author = bool(actor and issue["user"] and actor["login"] == issue["user"]["login"])
        by_stranger = is_author and not self._issues.trusts(actor, issue.get("author_association"))
        return Move.PULL_FROM_STRANGER if by_stranger else Move.PULL

    def _last_turn(self, item: Item, link: Link | None) -> str | None:
        done = self._session.view.board(item.board).done.id
        with timeline.current(self._session.workspace, self._session.view) as history:
            where = timeline.of_items([item.id]) & having(field="status")
            moves = history.page(where & history.after(link.head) if link else where, 0)
        return next((move.time for move in moves if done in (move.changes[0].old, move.changes[0].new)), None)

    def _carry_out(self, steps: Sequence[Step]) -> None:
        """The board is written first, so that a repository which refuses changes still comes in."""
        for step in (step for step in steps if step.item is None):
            self._coming.put(self._session.state, step.record.id, True)
        old = [step for step in steps if step.item is None and self._is_old(step.issue)]
        for group, quiet in ((old, True), ([step for step in steps if step not in old], False)):
            if group:
                write = partial(self._write, steps=group, quiet=quiet)
                head, items = Transaction.run(self._session.workspace, DAEMON, write)
                for step in group:
                    if item := items.get(step.record.id):
                        self._finish(step, item, head)

    def _write(self, tx: Transaction, steps: Sequence[Step], quiet: bool) -> tuple[str, dict[str, Item]]:
        items, records = {}, []
        for step in steps:
            item = step.item and next(iter(tx.view.matching(step.item.id)), None)
            if item:
                items[step.record.id] = item = _turn(tx, step, item)
            if not (step.link and step.link.content == step.content):
                records.append(_as_it_comes_in(step.record, item, quiet))
        board, skipped = self._pairing.board, []
        if records:
            batch = github_records.batch(self._origin, [step.issue for step in steps], records)
            skipped = item_writer.apply(tx, replace(batch, quiet=quiet, trusts_source=False), board).skipped
        tx.commit()
        for note in skipped:
            text = f"Issue {note.record} of {self._pairing.repository} did not come in: {note.reason}."
            alerts.alert(tx, alerts.operators(tx), text, once=text, page="/settings/github")
        return tx.base, (item_writer.imported_items(tx, board, KIND, self._origin) if records else {}) | items

    def _finish(self, step: Step, item: Item, head: str) -> None:
        # A person who turned the item during this look is noticed by the next.
        was_open = step.item.is_open if step.item else step.is_open
        is_open = step.is_open if step.item and was_open != item.is_open == step.is_open else was_open
        link = Link(item.id, is_open, head, step.is_open, step.issue["updated_at"], _digest(step.issue), step.content)
        if step.move is Move.PUSH and item.is_open != step.is_open:
            path, state = f"{self._issues.path}/issues/{step.issue['number']}", "open" if item.is_open else "closed"
            try:
                updated = self._issues.api.send("PATCH", path, {"state": state})["updated_at"]
                link = replace(link, issue_is_open=item.is_open, updated=updated)
            except Declined as refusal:
                self._declined, link = refusal, replace(link, item_is_open=step.is_open)
        self._table.put(self._session.state, step.record.id, link)
        self._coming.delete(self._session.state, step.record.id)


def _turn(tx: Transaction, step: Step, item: Item) -> Item:
    """A stranger's reopening puts the item on hold. Their closing ends no work that the team has taken up."""
    if step.move not in (Move.PULL, Move.PULL_FROM_STRANGER) or item.is_open == step.is_open:
        return item
    board, by_stranger = tx.view.board(item.board), step.move is Move.PULL_FROM_STRANGER
    is_taken_up = not item.hold or item.parent or tx.view.linking(item, LinkKind.BLOCKED_BY)
    if by_stranger and item.is_open and is_taken_up:
        note_id = new_id(source=f"{item.id} {step.issue['closed_at']}".encode())
        if all(comment.id != note_id for comment in tx.view.comments(item.id)):
            text = "Its author, who is not on the team, closed this on GitHub. It stays open here."
            if comments.add_note(tx, item, text, note_id):
                tx.say(item.ref, "note that its author closed it on GitHub")
        return item
    tx.say(item.ref, f"{'reopen' if step.is_open else 'close'}, as on GitHub")
    hold = (STRANGER if by_stranger else item.hold) if step.is_open else None
    return tx.edit_item(item, {"status": (board.start if step.is_open else board.done).id, "rank": None, "hold": hold})


def _as_it_comes_in(record: Record, item: Item | None, quiet: bool) -> Record:
    """Whether it is open is settled already."""
    record = replace(record, hold=None) if record.hold == IMPORTED and not quiet else record
    return replace(record, stage=Stage.QUEUED if item.is_open else Stage.DONE) if item else record


def _digest(issue: Json) -> str:
    return earlier_imports.digest(json.dumps(issue, sort_keys=True))
