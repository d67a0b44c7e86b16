"""What every action works with: the board at one commit, who is asking, and the time."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import field
from datetime import datetime
from typing import TYPE_CHECKING, Self, TypeVar

from propcache.api import cached_property

from mustered.model.errors import Forbidden, MusteredError, Unauthenticated
from mustered.model.frozen import frozen
from mustered.model.members import SYSTEM, Member, member_with_email
from mustered.model.settings import FORMAT
from mustered.rules.permissions import Permission, require
from mustered.store.disk.disk_errors import explained
from mustered.store.git import git
from mustered.store.index import index
from mustered.store.index.snapshot import Snapshot, for_reading
from mustered.store.state import state
from mustered.store.workspace import Workspace

if TYPE_CHECKING:
    from mustered.model.runs import Run
    from mustered.store.state.secret_mask import Mask
    from mustered.store.state.stored_replies import Ticket

T = TypeVar("T")


@frozen
class Caller:
    """With nothing set, the caller is the member who has git's `user.email`."""

    handle: str | None = None
    member_id: str | None = None
    """Set when a key or a sign-in proved who this is."""
    is_system: bool = False
    run_id: str | None = None
    """Set when a run's token proved it."""
    credential_id: str | None = field(default=None, compare=False)
    """That of the key or sign-in which proved it. A local MCP server makes one up, to tell its runs from another's."""
    ticket: "Ticket | None" = None
    """Set when the request came with an idempotency key."""
    may_skip_words: bool = field(default=False, compare=False)
    """A program that calls REST picks the keys that it reads, so its model may never get what comes with a reply."""

    @property
    def is_local(self) -> bool:
        """A local caller can write the repository directly anyway, so roles only guard against mistakes."""
        return self.member_id is None


REMOVED = "the member that this key or sign-in belongs to was removed"
DAEMON = Caller(is_system=True)


class Session:
    """Reads the board, and may write the server's state. It makes no commit."""

    def __init__(self, workspace: Workspace, caller: Caller, view: Snapshot, resources: ExitStack) -> None:
        self.workspace = workspace
        self.caller = caller
        self.view = view
        self.now = workspace.clock()
        self._resources = resources
        if view.settings.format > FORMAT:
            raise MusteredError(
                f"this workspace has format {view.settings.format}, and this Mustered reads up to {FORMAT}",
                hint="upgrade Mustered",
            )

    @classmethod
    def run(cls, workspace: Workspace, caller: Caller, work: Callable[[Self], T]) -> T:
        """Where an index turns out to be damaged, `work` runs again on a new one."""
        for _ in range(2):
            try:
                with explained(workspace.git_dir):
                    return cls._run(workspace, caller, work)
            except index.Damaged as error:
                damage = error.__cause__
        raise state.damaged(state.file(workspace), damage)

    @classmethod
    def _run(cls, workspace: Workspace, caller: Caller, work: Callable[[Self], T]) -> T:
        with cls.open(workspace, caller) as session:
            return work(session)

    @classmethod
    @contextmanager
    def open(cls, workspace: Workspace, caller: Caller) -> Iterator[Self]:
        with ExitStack() as resources:
            yield cls(workspace, caller, for_reading(resources.enter_context(index.current(workspace))), resources)

    def move_on(self) -> None:
        """Read the board as it is now, after a commit that the caller has to see."""
        if self.workspace.head() != self.view.head:
            self.view = for_reading(self._resources.enter_context(index.current(self.workspace)))

    @property
    def local_now(self) -> datetime:
        """In the workspace's time zone."""
        from zoneinfo import ZoneInfo

        return self.now.astimezone(ZoneInfo(self.view.settings.timezone))

    @cached_property
    def state(self) -> sqlite3.Connection:
        db = self._resources.enter_context(state.opened(self.workspace))
        if self.caller.is_system:  # It acts on members' rights unasked: it runs agents, and lets linked accounts in.
            self._catch_up(db)
        return db

    def end_removed(self) -> None:
        """Revoke what removed members had, before a right is given or used."""
        self._catch_up(self.state)

    def _catch_up(self, db: sqlite3.Connection) -> None:
        from mustered.store import member_removals

        member_removals.catch_up(self.workspace.on(self.workspace.main_branch(self.view.settings)), db)

    @cached_property
    def mask(self) -> "Mask":
        from mustered.store.state.secret_mask import Mask

        return Mask(self.state)

    def require_operator(self, doing: str) -> None:
        """Where there is none yet, the first person at this machine's terminal becomes one."""
        from mustered.store.state import first_operator
        from mustered.store.state.records import OPERATORS

        require(self.actor, Permission.OPERATOR, doing)
        self.end_removed()
        if self.caller.is_local:
            first_operator.appoint(self.state, self.actor)
        if OPERATORS.get(self.state, self.actor.id) is None:
            handle = self.actor.handle
            hint = f"ask an operator; one, like anyone on the server's machine, can run: mustered operator add {handle}"
            raise Forbidden(f"only operators can {doing}, and {handle} is not one", hint=hint)

    @property
    def other_leader(self) -> str | None:
        """The installation that leads this workspace, unless this one does, or none yet."""
        leader = self.view.settings.leader
        return leader if leader and leader != state.installation(self.state) else None

    @cached_property
    def on_main(self) -> bool:
        """Whether this is the workspace's own branch, the only one where rules apply."""
        return not self.workspace.pinned and self.workspace.main_branch(self.view.settings) == self.workspace.branch

    @cached_property
    def me(self) -> Member | None:
        """The caller, or None for someone at a terminal who is no member and may only read."""
        caller, members = self.caller, self.view.members
        if caller.is_system:
            return SYSTEM
        if caller.member_id:
            # A copied member file shares the id until it is repaired.
            holders = [member for member in members.values() if member.id == caller.member_id]
            if not holders:
                raise Unauthenticated(REMOVED)
            return min(holders, key=lambda member: member.handle != caller.handle)
        if caller.handle:
            return self.view.member(caller.handle)
        return member_with_email(members.values(), self._git_email) if self._git_email else None

    @property
    def actor(self) -> Member:
        if self.me:
            return self.me
        if not self._git_email:
            raise Unauthenticated(
                "git has no user.email, so Mustered cannot tell who you are",
                hint="run `git config --global user.email you@example.com`, or pass --as HANDLE",
            )
        raise Unauthenticated(
            f"no member has the email {self._git_email}",
            hint=f"pass --as HANDLE, or have an admin run: mustered member add HANDLE --email {self._git_email}",
        )

    @cached_property
    def run_id(self) -> str | None:
        """The run that the caller acts in, found once for the session. A token's may have just ended."""
        if self.caller.run_id or not self.actor.is_agent:
            return self.caller.run_id
        from mustered.store.state import runs

        run = runs.of_key(self.state, self.actor.id, self.caller.credential_id)
        return run.id if run and not run.ended else None

    @property
    def current_run(self) -> "Run | None":
        """The caller's run, while it is under way."""
        from mustered.store.state import runs

        run = runs.get(self.state, self.run_id)
        return None if run is None or run.ended else run

    @cached_property
    def _git_email(self) -> str | None:
        return git.config(self.workspace.git_dir).get("user.email")
