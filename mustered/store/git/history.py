"""Commits as timeline entries. An entry comes from the difference a commit made, not from its message."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from itertools import groupby

import pygit2

from mustered.files import paths
from mustered.model.changes import Actor, Change, Entry, Verb
from mustered.model.members import SYSTEM, Member, member_with_email
from mustered.model.names import one_line
from mustered.model.times import stamp
from mustered.store.disk.locks import read_text
from mustered.store.git import commit_messages, squashes
from mustered.store.git.board_changes import Differences, Version
from mustered.store.git.objects import Objects

_TEAMS_KEPT = 100
_teams: dict[object, tuple[Member, ...]] = {}
"""By the id of the members' folder. Without this, each pass of the daemon would read every member's file again."""


class History:
    def __init__(self, objects: Objects) -> None:
        self.objects = objects
        self.differences = Differences(objects)
        self.shallow = (read_text(objects.git_dir / "shallow") or "").split()

    def entries(self, commit_id: str) -> list[Entry]:
        commit, parents = self.objects.commit(commit_id), self.objects.parents(commit_id)
        if commit_id in self.shallow:
            return []  # What it changed cannot be told from what it inherited.
        if len(parents) > 1:
            changes = self._resolutions(commit_id, parents[0], parents[1])
        else:
            changes = self.differences.changes(self.differences.pairs(parents[0] if parents else None, commit_id))
        if not parents:
            changes = [change for change in changes if change.field != "text"]  # The starter texts are no news.
        author, action_id = self.author(commit_id), commit_messages.own_action(commit.message)
        in_anothers_stead = author.name == SYSTEM.handle or (
            not action_id and commit_messages.action_ids(commit.message)
        )

        def actor_of(change: Change) -> Actor:
            if change.verb is Verb.REVIEWED and author.is_agent and not in_anothers_stead:
                return author
            if change.author and (change.is_signed or (change.verb is Verb.CREATED and in_anothers_stead)):
                return self._named(commit_id, change.author)
            return author

        if asker := commit_messages.trailer(commit.message, "Asked-By"):
            changes = [replace(change, text=f"{change.text} (asked by {asker})") for change in changes]
        time, run = stamp(authored(commit)), commit_messages.trailer(commit.message, "Run")
        return [
            Entry(commit_id, time, actor, tuple(group), action_id, run) for actor, group in groupby(changes, actor_of)
        ]

    def author(self, commit_id: str) -> Actor:
        """As the team stood at that commit, so a removed member's work stays theirs."""
        signature = self.objects.commit(commit_id).author
        name, email = (one_line(raw.decode(errors="replace")) for raw in (signature.raw_name, signature.raw_email))
        for commit in (commit_id, *self.objects.parents(commit_id)[:1]):
            if member := member_with_email((SYSTEM, *self.team(commit)), email):
                return Actor(member.handle, is_agent=member.is_agent)
        return Actor(f"{name} <{email}>", email)

    def _named(self, commit: str, name: str) -> Actor:
        member = next((member for member in self.team(commit) if member.handle == name), None)
        return Actor(name, name if "@" in name else "", is_agent=bool(member and member.is_agent))

    def team_tree(self, commit: str) -> str | None:
        tree = self.objects.commit(commit).tree
        return str(tree["members"].id) if "members" in tree else None

    def team(self, commit: str) -> tuple[Member, ...]:
        key = self.objects.git_dir, self.team_tree(commit)
        if (team := _teams.get(key)) is None:
            versions = (
                Version(commit, delta.path, place, delta.new)
                for delta in self.objects.diff(None, commit, under="members")
                if delta.new and (place := paths.classify(delta.path))
            )
            contents = (self.differences.read(version).content for version in versions)
            if len(_teams) > _TEAMS_KEPT:
                _teams.clear()
            team = _teams[key] = tuple(content for content in contents if isinstance(content, Member))
        return team

    def _resolutions(self, merge: str, first: str, second: str) -> list[Change]:
        """What a merge itself did: overruling one side's change, or changing what neither side had."""
        base = squashes.last_held(self.objects, first, second) or self.objects.merge_base(first, second)
        made = [self.differences.pairs(base, side) for side in (first, second)]
        undone = [self.differences.pairs(side, merge) for side in (first, second)]
        suspects = {s for a, b in (undone, (made[0], undone[0]), (made[1], undone[1])) for s in a if s in b}
        by_side = [_keys(self.differences.changes(pairs, suspects)) for pairs in made]
        by_merge = [self.differences.changes(pairs, suspects) for pairs in undone]
        found = []
        for side, other in ((0, 1), (1, 0)):
            differs_from_other = _keys(by_merge[other])
            for change in by_merge[side]:
                key = change_key(change)
                overruled = key in by_side[side] and key not in differs_from_other
                invented = side == 0 and key in differs_from_other and key not in by_side[0] & by_side[1]
                found += [change] if overruled or invented else []
        return found


def authored(commit: pygit2.Commit) -> datetime:
    # Git accepts any number for a date.
    return datetime.fromtimestamp(min(max(commit.author.time, 0), 2**37), UTC)


def change_key(change: Change) -> tuple[str, str, str | None]:
    """What a change is about, whatever its values."""
    field = f"comment {change.new or change.old}" if change.field == "comment" else change.field
    field = f"review {change.author} {change.new or change.old or change.text}" if field == "review" else field
    return change.topic, change.item_id or change.subject, field


def _keys(changes: Iterable[Change]) -> set[tuple[str, str, str | None]]:
    return set(map(change_key, changes))
