"""One action, one commit. Edits go into the index at once, so that later reads and the rules see them."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Self, TypeVar

from propcache.api import cached_property

from mustered.files import layouts, paths
from mustered.files.document import Document, check_size
from mustered.files.errors import Unreadable
from mustered.files.yaml_values import Value
from mustered.model.errors import Busy, Conflict, Invalid, NotFound, Refused
from mustered.model.items import Item
from mustered.model.members import SYSTEM
from mustered.model.names import new_id
from mustered.model.problems import Fault, Problem
from mustered.model.runs import Run
from mustered.rules.settle import Cause, Step, settle
from mustered.store import disk_refusals
from mustered.store.disk.sqlite import get_meta, savepoint, set_meta
from mustered.store.git import commit_messages, packs, stale_commits
from mustered.store.git.commit_messages import Line
from mustered.store.git.filters import Filters
from mustered.store.git.objects import Blob, Identity, Objects
from mustered.store.git.publish import BranchMoved, publish, write_lock
from mustered.store.index import history_facts, index
from mustered.store.index.indexer import Indexer
from mustered.store.item_numbers import Counter
from mustered.store.session import Caller, Session
from mustered.store.state import chat_threads, runs
from mustered.store.workspace import Workspace

T = TypeVar("T")
_ATTEMPTS = 100
_SURE_ATTEMPTS = 3
_TRYING_SECONDS = 10
_MANY_FILES = 200


class Transaction(Session):
    def __init__(self, workspace: Workspace, caller: Caller, indexer: Indexer, resources: ExitStack) -> None:
        super().__init__(workspace, caller, indexer.view, resources)
        self.objects = indexer.objects
        self._published = get_meta(indexer.db, "head")
        self.is_set_aside = False
        self.is_proposal = False
        """Its edits count only once someone accepts them, so nothing in the state may follow from them."""
        self.me = self.me  # Resolved now, so that a member who leaves is still the commit's author.
        self.action_id = new_id(16)
        """That of the next commit."""
        self.trailers: list[tuple[str, str]] = []
        self.lines: list[Line] = []
        self.causes: dict[str, Cause] = {}
        """The items to settle, by id, with what just happened to each."""
        self.settle_all = False
        """Set when members or columns changed, which can affect any open item."""
        self.avoid: set[str] = set()
        """Files that rules leave alone for now, because a person is editing them."""
        self._indexer = indexer
        self._sources: dict[str, str] = {}
        self._files: dict[str, bytes | Blob | None] = {}

    @classmethod
    def run(cls, workspace: Workspace, caller: Caller, work: Callable[[Self], T]) -> T:
        with disk_refusals.noted(workspace, caller):
            result = super().run(workspace, caller, work)
        packs.collect_when_due(workspace)
        return result

    @classmethod
    def _run(cls, workspace: Workspace, caller: Caller, work: Callable[[Self], T]) -> T:
        """`work` runs again whenever someone else's commit lands first."""
        if workspace.pinned:
            raise Refused("no branch is checked out, so there is nowhere to commit", hint="git switch BRANCH")
        spent = 0.0
        for attempt in range(1, _ATTEMPTS + 1):
            with write_lock(workspace), suppress(BranchMoved):
                started = time.monotonic()
                stale_commits.put_back(workspace)
                with cls.open(workspace, caller) as tx:
                    result = work(tx)
                    if not tx.is_set_aside:
                        tx.commit()
                        with suppress(sqlite3.Error):  # The action is done, and the next read catches up.
                            tx.view.db.commit()
                    return result
            # Work that is slower than a person's commits never lands, and must not keep other writers waiting.
            spent += time.monotonic() - started
            if attempt >= _SURE_ATTEMPTS and spent > _TRYING_SECONDS:
                break
            time.sleep(0.02)
        raise Busy(f"the branch {workspace.branch} keeps moving", hint="try again")

    @classmethod
    @contextmanager
    def open(cls, workspace: Workspace, caller: Caller) -> Iterator[Self]:
        """Whatever is not committed is rolled back."""
        with ExitStack() as resources:
            db = resources.enter_context(index.current(workspace, writing=True))
            yield cls(workspace, caller, Indexer(db, Objects(workspace.git_dir)), resources)

    @cached_property
    def base(self) -> str:
        """The commit that the edits apply to."""
        return self.view.head

    @cached_property
    def filters(self) -> Filters:
        return Filters(self.workspace, self.objects, self.base)

    @cached_property
    def numbers(self) -> Counter:
        history_facts.follow(self.view, self.objects)
        return Counter(self.workspace, self.view)

    @cached_property
    def _git_email(self) -> str | None:
        return self.objects.config.get("user.email")  # The commit needs the config too.

    def say(self, topic: str, text: str) -> None:
        """Add to the commit's message."""
        self.lines.append(Line(topic, text))

    def said(self) -> list[str]:
        return [f"{line.topic}: {line.text}" for line in self.lines]

    def read(self, path: str) -> bytes | None:
        found = self._current(path)
        return self.objects.data(found) if isinstance(found, Blob) else found

    def _current(self, path: str) -> bytes | Blob | None:
        return self._files[path] if path in self._files else self._before(path)

    def _before(self, path: str) -> bytes | Blob | None:
        return self.objects.blob(self.base, path)

    def can_edit(self, path: str) -> bool:
        """Whether a repair may touch this file now."""
        is_free = path not in self.avoid and not self.view.problems(path=path, code=Fault.UNREADABLE)
        return is_free and self.filters.takes_text(path)

    def act_as_system(self) -> None:
        self.me = SYSTEM

    @contextmanager
    def attempt(self, path: str) -> Iterator[None]:
        """If the edits inside are refused, undo them and list the file as a problem, so it stops no other."""
        files, lines = dict(self._files), list(self.lines)
        with savepoint(self.view.db, "attempt") as undo:
            try:
                yield
            except Invalid as error:
                undo()
                self._files, self.lines = files, lines
                self._indexer.reject(path, error)

    def document(self, path: str) -> Document:
        """A file to edit. One that cannot be read is never rewritten."""
        for problem in self.view.problems(path=path, code=Fault.UNREADABLE):
            raise Refused(f"{path}:{problem.line}: {problem.message}", hint=f"first {problem.fix}, and commit")
        place, data = paths.classify(path), self.read(path)
        if place is None or data is None:
            raise NotFound(f"there is no file {path}")
        return layouts.parse(place.kind, data)

    def write(self, files: Mapping[str, bytes | None], progress: Callable[[int, int], None] | None = None) -> None:
        """Create, replace or (with None) remove files. Every change to the workspace goes through here."""
        for n, (path, data) in enumerate(self.filters.clean(files).items()):
            if progress:
                progress(n, len(files))
            try:
                self._indexer.put(path, data)
            except Unreadable as error:
                raise Invalid(error.message, hint=error.fix) from None
            self._note(path, data)
        self._indexer.finish()

    def copy(self, commit: str, path: str, to: str | None = None) -> None:
        """Write a file as a commit had it, readable or not."""
        self.place(commit, {to or path: self.objects.blob(commit, path)})

    def rename(self, path: str, to: str) -> None:
        """Move a file as it is, readable or not."""
        found = self._current(path)
        self.place(self.base, {path: None, to: self.objects.store(found) if isinstance(found, bytes) else found})

    def place(self, commit: str, files: Mapping[str, Blob | None]) -> None:
        """Write stored files. The history of `commit` stands in for any that cannot be read."""
        files = self.filters.reclean(files)
        self._indexer.load(commit, files.items())
        for path, blob in files.items():
            self._note(path, blob)
            self._sources[path] = commit
        self._indexer.finish()

    def source_of(self, path: str) -> str:
        """The commit whose history a file has: the base, unless it was brought back from another."""
        return self._sources.get(path, self.base)

    def _note(self, path: str, content: bytes | Blob | None) -> None:
        self._files[path] = content
        place = paths.classify(path)
        if place and place.kind is paths.Kind.ITEM and content is not None:
            self.causes.setdefault(place.key, Cause(self.actor.handle))
        elif place and place.kind in (paths.Kind.MEMBER, paths.Kind.DEPARTED, paths.Kind.BOARD):
            self.settle_all = True

    def bury(self, path: str) -> None:
        """Delete an item's or a member's file, readable or not, and leave its tombstone."""
        self.rename(path, paths.tombstone(path))

    def edit(self, path: str, fields: Mapping[str, Value], body: str | None = None) -> None:
        self.write({path: self.revised(self.document(path), fields, body)})

    @staticmethod
    def revised(doc: Document, fields: Mapping[str, Value], body: str | None = None) -> bytes:
        try:
            check_size(len(body or ""))
            doc = doc.updated(fields)
        except Unreadable as error:
            raise Invalid(error.message, hint=error.fix) from None
        return (doc if body is None else doc.with_body(body)).to_bytes()

    def edit_item(self, item: Item, fields: Mapping[str, Value], body: str | None = None) -> Item:
        """Edit an item as the actor's own choice, which the rules will respect."""
        self.edit(item.path, fields, body)
        edited = self.item_at(item.path)
        cause = self.causes[item.id]
        if edited.status != item.status:
            cause = replace(cause, moved=True)
        if edited.assignee != item.assignee:
            cause = replace(cause, assigned=True, previous_assignee=item.assignee)
        self.causes[item.id] = cause
        return edited

    def item_at(self, path: str) -> Item:
        item = self.view.item_at(path)
        assert item, path
        return item

    def apply(self, step: Step) -> None:
        if step.item.path not in self.avoid and self.filters.takes_text(step.item.path):
            self.edit(step.item.path, step.fields)
            self.lines.append(Line(step.item.ref, step.text, by_rule=True))

    def settle(self) -> None:
        """Route and hand off whatever the edits so far call for."""
        if self.on_main and (self.causes or self.settle_all):
            items = {item.path: item for item_id in self.causes for item in self.view.matching(item_id)}
            if self.settle_all:
                items |= {item.path: item for item in self.view.unsettled()}
            for step in settle(self.view, items.values(), self.causes):
                self.apply(step)
        self.causes, self.settle_all = {}, False

    def keep_quiet(self, kind: str) -> None:
        """Mark the edits so far as an import's, which neither the rules nor the daemon act on."""
        self.trailers.append((commit_messages.IMPORT, kind))
        self.causes = {}

    def build(self) -> str | None:
        """The commit, with no branch moved. None when nothing changed."""
        self.settle()
        if len(self._files) > _MANY_FILES:
            tree = packs.tree(self.objects, self.base, self._files)
            is_same = tree == str(self.objects.commit(self.base).tree_id)
            return None if is_same else self.compose(tree, [self.base], self.lines)
        blobs: dict[str, Blob | None] = {}
        for path, data in self._files.items():
            old = self.objects.blob(self.base, path)
            new = self.objects.store(data, like=old) if isinstance(data, bytes) else data
            if new != old:
                blobs[path] = new
        if not blobs:
            return None
        return self.compose(self.objects.build_tree(self.base, blobs), [self.base], self.lines)

    def compose(self, tree: str, parents: list[str], lines: Sequence[Line]) -> str:
        message, sign = self._message(lines), not self.workspace.pinned
        return self.objects.build_commit(tree, parents, message, self._author, self.now, sign=sign)

    @property
    def _author(self) -> Identity:
        return Identity(self.actor.name, self.actor.commit_email)

    def _message(self, lines: Sequence[Line]) -> str:
        member = self.view.members.get(self.actor.handle)
        run = self._run_behind(lines, member.id) if member and member.is_agent else None
        origin = {"Run": run.id, "Asked-By": chat_threads.asker(self.state, run)} if run else {}
        return commit_messages.compose(lines, self.action_id, self.trailers + [(k, v) for k, v in origin.items() if v])

    def _run_behind(self, lines: Sequence[Line], agent_id: str) -> Run | None:
        """A key that several runs share names none. An item has only one, so a change to it is taken for that one's."""
        if self.run_id:
            return runs.get(self.state, self.run_id)
        about = [run for run in runs.running(self.state, agent_id) if run.ref in {line.topic for line in lines}]
        return about[0] if len(about) == 1 else None

    def advance(self, commit: str) -> None:
        """Go on from a commit that holds the edits so far, such as a merge. The branch moves when this commits."""
        self._indexer.move_to(commit)
        self.base, self._files, self._sources, self.lines = commit, {}, {}, []
        vars(self).pop("filters", None)
        self.action_id = new_id(16)

    def set_aside(self) -> str | None:
        """Build the commit and leave the branch as it is, for the caller to put it elsewhere."""
        self.is_set_aside = True
        commit = self.build()
        self._save_numbers()
        return commit

    def discard(self) -> None:
        """Commit nothing, for a caller that only wanted to see the outcome."""
        self.is_set_aside = True

    def commit(self) -> None:
        """Publish the edits so far. The view stays at that commit until the transaction ends."""
        commit = self.build() or self.base
        if commit != self._published:
            set_meta(self.view.db, "head", commit)
            publish(self.workspace, self.objects, self._published, commit)
            self._save_numbers()
        self.base = self._published = commit
        self._files, self.lines, self.action_id = {}, [], new_id(16)

    def refuse_harm(self, known: set[Problem], doing: str) -> None:
        """For edits that no action checked: they must add no problem."""
        old = {(problem.path, problem.message) for problem in known}
        for problem in self.view.problems():
            if (problem.path, problem.message) not in old and problem.code is not Fault.UNFILED:
                raise Conflict(f"{doing} would leave a problem: {problem.path}: {problem.message}")

    def _save_numbers(self) -> None:
        if "numbers" in vars(self):
            self.numbers.save()
