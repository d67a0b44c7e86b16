"""Where in a pull request a comment is: as it is written, and on a later commit."""

import re
from dataclasses import dataclass, field, replace

from propcache.api import cached_property

from mustered.code.diffs import changes, texts
from mustered.code.mirrors.mirror import Mirror
from mustered.files.reviews import clean_path
from mustered.model.code import Pull
from mustered.model.errors import Invalid, NotFound, suggest
from mustered.model.reviews import Side, Spot
from mustered.model.words import counted
from mustered.rules import line_following
from mustered.store.git import diffs
from mustered.store.state.secret_mask import MASK

_MOST_SEARCHED = 300


def commit_named(mirror: Mirror, typed: str) -> str | None:
    """The whole id, where the mirror has that commit."""
    try:
        return mirror.objects.resolve(typed.lower()) if re.fullmatch("[0-9a-fA-F]{7,40}", typed) else None
    except NotFound:
        return None


@dataclass
class Version:
    """A pull request at one of its commits. It keeps what it has read, for the next thread."""

    mirror: Mirror
    pull: Pull
    commit: str
    _texts: dict[tuple[str, str], list[str] | None] = field(default_factory=dict)
    _changes: dict[tuple[str, ...], list[tuple[slice, slice]]] = field(default_factory=dict)

    @cached_property
    def base(self) -> str:
        objects, base = self.mirror.objects, self.pull.base_commit
        if self.commit == self.pull.head_commit or not objects.has(base):
            return base
        return objects.merge_base(self.commit, base) or base

    @cached_property
    def files(self) -> dict[str, str]:
        """By the path under which each changed file is listed, the one that it had before."""
        return {
            each.path: each.old_path or each.path for each in changes.between(self.mirror, self.base, self.commit).files
        }

    def spot(self, path: str, side: Side | None = None, start_line: int | None = None, line: int | None = None) -> Spot:
        """With its code quoted. Raises an error that says why, where the pull request has no such place."""
        name, listed = self.pull.name, self._by_old_path
        typed = path if path in self.files else clean_path(path)
        if typed not in self.files and typed not in listed:
            raise NotFound(f"{name} does not change “{path}”", hint=suggest(typed, self.files))
        path = typed if typed in self.files else listed[typed]
        if typed != path and side is not Side.OLD:
            raise NotFound(f"{name} renames “{typed}”", hint=f"comment on {path}")
        side = side or (Side.NEW if self.mirror.objects.blob(self.commit, path) else Side.OLD)
        if line is None:
            if start_line is not None:
                raise Invalid("a range needs its last line too", hint="give `line`")
            return Spot(path)
        start_line = line if start_line is None else start_line
        lines = self._checked_lines(path, side, start_line, line)
        span = range(start_line - 1, line)
        code = line_following.quote(lines[span.start : span.stop], self.mirror.session.mask)
        spot = Spot(path, side, start_line, line, code, context=line_following.context(code, lines, span, MASK))
        old_path = self.files[path] if self.files[path] != path else ""
        return replace(spot, base=self.base, old_path=old_path) if side is Side.OLD else spot

    def _checked_lines(self, path: str, side: Side, start_line: int, line: int) -> list[str]:
        commit, own_path = self._source(path, side)
        if not self.mirror.objects.blob(commit, own_path):
            did, other = ("adds", Side.NEW) if side is Side.OLD else ("deletes", Side.OLD)
            raise Invalid(
                f"{self.pull.name} {did} {path}, so that has no {side} side", hint=f"comment on the {other} side"
            )
        if (lines := self._lines(commit, own_path)) is None:
            raise Invalid(f"{path} has no lines to comment on", hint="leave out the line, to comment on the whole file")
        if start_line > line:
            raise Invalid(f"the range starts at line {start_line}, after its end at line {line}")
        if start_line < 1 or line > len(lines):
            missing, has = start_line if start_line < 1 else line, counted(len(lines), "line")
            raise Invalid(f"{path} has no line {missing}: its {side} side has {has} at {self.commit[:10]}")
        if line - start_line >= line_following.MOST_LINES:
            hint = "leave out the lines, to comment on the whole file"
            raise Invalid(f"a comment is on at most {line_following.MOST_LINES} lines", hint=hint)
        return lines

    def follow(self, written_on: str, spot: Spot) -> Spot | None:
        """Where it is here. None where its lines have changed or gone, or their file has left the change."""
        is_old, (then, was_at) = spot.side is Side.OLD, self._origin(written_on, spot)
        now, is_at = self.base if is_old else self.commit, was_at
        if then and not self.mirror.objects.blob(now, was_at):
            moved = (each.path for each in changes.between(self.mirror, then, now).files if each.old_path == was_at)
            is_at = next(moved, was_at)
        path = is_at if is_at in self.files and not is_old else self._by_old_path.get(is_at)
        if spot.line is None:
            return replace(spot, path=path) if path else None
        span = range((spot.start_line or spot.line) - 1, spot.line)
        if path and then and (found := self._by_history((then, was_at), self._source(path, spot.side), span)):
            return replace(spot, path=path, start_line=found.start + 1, line=found.stop)
        if path and self.mirror.objects.blob(*self._source(path, spot.side)):
            return self._by_quote(spot, [path])
        is_gone = not (is_old or self.mirror.objects.blob(now, is_at))
        return self._by_quote(spot, self._new_files) if is_gone and line_following.is_telling(spot.code) else None

    def code_at(self, written_on: str, spot: Spot) -> str:
        """For a comment that was written by hand, with no quote."""
        then, path = self._origin(written_on, spot)
        lines = self._lines(then, path) if then and spot.line else None
        quoted = lines[(spot.start_line or 1) - 1 : spot.line] if lines else []
        return line_following.quote(quoted[: line_following.MOST_LINES], self.mirror.session.mask)

    def _origin(self, written_on: str, spot: Spot) -> tuple[str | None, str]:
        """The commit and the path that its lines are of. One that names no commit is about this version."""
        if spot.side is Side.NEW:
            return commit_named(self.mirror, written_on or self.commit), spot.path
        if spot.base:
            return commit_named(self.mirror, spot.base), spot.old_path or spot.path
        return self.base, self.files.get(spot.path, spot.path)

    def _by_history(self, was: tuple[str, str], now: tuple[str, str], span: range) -> range | None:
        old, new = self._lines(*was), self._lines(*now)
        if old is None or new is None or span.stop > len(old):
            return None
        if (key := (*was, *now)) not in self._changes:
            self._changes[key] = [] if old == new else diffs.spans(old, new)
        return line_following.shifted(span, self._changes[key])

    def _by_quote(self, spot: Spot, paths: list[str]) -> Spot | None:
        """For lines that were moved, or whose commit is gone. Where there is any doubt, they count as outdated."""
        found = [
            (path, span)
            for path in paths
            for span in line_following.find(
                spot.code, spot.context, self._lines(*self._source(path, spot.side)) or [], MASK
            )
        ]
        if len(found) != 1:
            return None
        path, span = found[0]
        return replace(spot, path=path, start_line=span.start + 1, line=span.stop)

    @cached_property
    def _by_old_path(self) -> dict[str, str]:
        return {old: new for new, old in self.files.items()}

    @cached_property
    def _new_files(self) -> list[str]:
        return [path for path in self.files if not self.mirror.objects.blob(self.base, path)][:_MOST_SEARCHED]

    def _source(self, path: str, side: Side) -> tuple[str, str]:
        return (self.base, self.files[path]) if side is Side.OLD else (self.commit, path)

    def _lines(self, commit: str, path: str) -> list[str] | None:
        """None for what has no lines to show. Blanks at their ends do not count, since editors strip those."""
        if (commit, path) not in self._texts:
            objects = self.mirror.objects
            blob = objects.blob(commit, path)
            is_shown = blob and blob.id in objects.repo and objects.size(blob) <= texts.MOST_BYTES
            text = texts.read(objects.data(blob), mask=str) if blob and is_shown else None
            self._texts[commit, path] = [line.rstrip().removeprefix("\ufeff") for line in text.lines] if text else None
        return self._texts[commit, path]
