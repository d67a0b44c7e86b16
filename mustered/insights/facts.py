"""Reading from a commit what insights need."""

import re
from collections.abc import Sequence
from typing import Any, TypedDict

import pygit2

from mustered.files import paths
from mustered.files.items import ItemFile
from mustered.files.paths import Kind, Place
from mustered.model.boards import Board
from mustered.model.members import SYSTEM, Member
from mustered.model.names import link_id, link_target
from mustered.model.runs import Receipt
from mustered.store import json_rows
from mustered.store.git import commit_messages, last_readable
from mustered.store.git.objects import Blob, Delta, Objects

Fields = dict[str, Any]
_ITEM_FIELDS = ("ref", "board", "type", "status", "assignee", "milestone", "created", "closed")
_ITEM_FLAGS = ("hold", "duplicate_of")
_BRANCH_MERGE = re.compile(r"Merged? (?:pull request|PR|in|(?:remote-tracking )?branch(?:es)?|tag)\b")
"""How git and the hosts word it. GitHub can use a pull request's title instead, but is always the committer."""


class Facts(TypedDict, total=False):
    items: list[tuple[str, str, Fields | None, Fields | None]]
    """Id, path, before and after. Where there are both, they hold only the fields that differ."""
    boards: dict[str, str | None]
    agents: dict[str, bool]
    runs: dict[str, tuple[str, float | None]]
    """By each run's id: its item's id, and its cost. Money stays spent when old receipts are deleted."""
    undoes: bool
    imports: bool


class Reader:
    def __init__(self, objects: Objects, branch: str) -> None:
        self.objects = objects
        self._pull = re.compile(rf"Merge (?:branch '|remote-tracking branch '[^']+/){re.escape(branch)}'")
        self._known: dict[str, tuple[Blob, Fields | None]] = {}
        """The version of each item file that was read last. Going back in time, it is the next one asked for."""

    def read(self, commit_id: str) -> tuple[int, list[str], Facts]:
        """When it was committed, its parents on the board, and what it changed."""
        commit, parents = self.objects.commit(commit_id), self.objects.parents(commit_id)
        if not self._joins_copies(commit):
            parents = parents[:1]
        facts = Facts(undoes=True) if commit_messages.trailer(commit.message, "Undoes") else Facts()
        if commit_messages.trailer(commit.message, commit_messages.IMPORT):
            facts["imports"] = True
        bases: Sequence[str | None] = parents or [None]
        for delta in {delta.path: delta for base in bases for delta in self.objects.diff(base, commit_id)}.values():
            if place := paths.classify(delta.path):
                self._note(facts, commit_id, parents, delta, place)
        return commit.commit_time, parents, facts

    def _joins_copies(self, commit: pygit2.Commit) -> bool:
        """A sync or a `git pull` merges two copies of the board, and the changes on both were made on the board."""
        if commit.author.raw_email == SYSTEM.commit_email.encode() or self._pull.match(commit.message):
            return True
        # In doubt it is a pull. Taking one for a pull request would squeeze the team's history into a moment.
        by_github = commit.committer.raw_name in (b"GitHub", b"GitHub Enterprise")
        return not (by_github or _BRANCH_MERGE.match(commit.message) or commit_messages.action_ids(commit.message))

    def _note(self, facts: Facts, commit: str, parents: list[str], delta: Delta, place: Place) -> None:
        if place.kind is Kind.ITEM:
            new = self._item(commit, delta.path, place, delta.new)
            # A join has no one version before it. It says how each item stands.
            old = self._item(parents[0], delta.path, place, delta.old) if len(parents) == 1 else None
            if old and new:
                differing = [key for key in new if old[key] != new[key]]
                old, new = ({key: side[key] for key in differing} for side in (old, new))
            if old != new or len(parents) > 1:
                facts.setdefault("items", []).append((place.key, delta.path, old, new))
        elif place.kind in (Kind.BOARD, Kind.MEMBER, Kind.RECEIPT):
            found = (
                last_readable.read(self.objects, commit, delta.path, place, delta.new).content if delta.new else None
            )
            if isinstance(found, Member):
                facts.setdefault("agents", {})[place.key] = found.is_agent
            elif place.kind is Kind.BOARD:
                facts.setdefault("boards", {})[place.key] = json_rows.dump(found) if isinstance(found, Board) else None
            elif isinstance(found, Receipt) and (item_id := link_id(found.item)):
                facts.setdefault("runs", {})[place.key] = (item_id, found.cost)

    def _item(self, commit: str, path: str, place: Place, blob: Blob | None) -> Fields | None:
        if blob is None:
            return None
        if path not in self._known or self._known[path][0] != blob:
            file, fields = last_readable.read(self.objects, commit, path, place, blob).content, None
            if isinstance(file, ItemFile):
                item = file.item
                fields = {key: getattr(item, key) for key in _ITEM_FIELDS}
                fields |= {key: bool(getattr(item, key)) for key in _ITEM_FLAGS}
                fields["title"] = item.marked_title
                fields["source"] = bool(item.source and not item.source.startswith("recurring/"))
                fields["parent"] = link_target(item.parent) if item.parent else None
            self._known[path] = blob, fields
        return self._known[path][1]
