"""Starting a workspace. This is no registered action, since there is nothing yet to act on."""

import re
from pathlib import Path

from mustered.files import layouts, paths
from mustered.files.document import Document
from mustered.model.errors import Invalid, Refused
from mustered.model.frozen import frozen
from mustered.model.members import RESERVED_HANDLES, Member, Role
from mustered.model.names import new_id, slugify
from mustered.model.settings import CODE_REPOSITORY_BRANCH
from mustered.store import workspace_discovery
from mustered.store.git import checkouts, commit_messages, git
from mustered.store.git.commit_messages import Line
from mustered.store.git.filters import Filters
from mustered.store.git.objects import Identity, Objects
from mustered.store.git.publish import publish, write_lock
from mustered.store.session import Caller, Session
from mustered.store.workspace import Workspace, read_ref
from mustered.store.workspace_discovery import Repository
from mustered.tracker import inputs
from mustered.tracker.boards import starter_files
from mustered.tracker.boards.boards import checked_key
from mustered.tracker.team.members import MEMBER_ID_CHARS, checked_handle


@frozen
class Founded:
    path: str
    branch: str
    board: str | None = None
    owner: str | None = None
    """Neither is set where a clone attached to its remote's workspace."""


def found(
    folder: Path,
    *,
    name: str | None = None,
    board: str | None = None,
    agents: bool = True,
    handle: str | None = None,
    email: str | None = None,
    owner: Member | None = None,
    operator: bool = True,
) -> Founded:
    """The `owner` is git's user, unless a member of another workspace is given."""
    folder = folder.resolve()
    repo = _enclosing(folder)
    if repo and (attached := _attach(repo)):
        return attached
    name = inputs.title(name or (repo.root if repo and repo.root else folder).name.removesuffix(".git"), "name")
    key = checked_key(board or _key_from(name))
    team = starter_files.team() if agents else {}
    nearest = next(parent for parent in (folder, *folder.parents) if parent.is_dir())
    person = Identity(owner.name, owner.commit_email) if owner else _owner(nearest, email)
    handle = owner.handle if owner and owner.handle not in team else handle
    handle = checked_handle(handle) if handle else _handle_from(person, taken={*team, *RESERVED_HANDLES})
    if handle in team:
        raise Invalid(f"{handle} is the handle of a starter agent", hint="choose another, or pass --no-agents")

    repo = repo or _create(folder)
    workspace = Workspace(repo.common_dir, _branch_for(repo))
    profile = {"name": person.name, "role": Role.OWNER, "emails": [person.email], "github": None, "skills": []}
    members = {**team, handle: Document.new(layouts.MEMBER, profile)}
    files = {
        paths.SETTINGS: starter_files.settings({"name": name, "branch": workspace.branch}),
        **starter_files.shared_files(key),
        **starter_files.board_files(key, name, handle),
        **{paths.member(h): doc.updated({"id": new_id(MEMBER_ID_CHARS)}).to_bytes() for h, doc in members.items()},
    }
    objects = Objects(workspace.git_dir)
    stored = Filters(workspace, objects, None).clean(files)
    tree = objects.build_tree(None, {path: objects.store(data or b"") for path, data in stored.items()})
    message = commit_messages.compose([Line("Mustered", f"start “{name}” with the board {key}")], new_id(16))
    with write_lock(workspace):
        publish(workspace, objects, None, objects.build_commit(tree, [], message, person, workspace.clock()))
    checkouts.ensure(workspace)
    if operator:
        Session.run(workspace, Caller(handle), lambda session: session.require_operator("start a workspace"))
    return Founded(_location(workspace), workspace.branch, key, handle)


def _enclosing(folder: Path) -> Repository | None:
    """A new or empty folder gets a repository of its own, even inside another one."""
    if folder.exists() and not folder.is_dir():
        raise Refused(f"{folder} is a file")
    entries = [entry.name for entry in folder.iterdir()] if folder.exists() else []
    repo = workspace_discovery.repository(folder) if entries else None
    if repo is None and any(not entry.startswith(".") for entry in entries):
        raise Refused(
            f"{folder} holds files, and is not a git repository",
            hint="name a new folder for the board, or run `git init` first to keep it beside these files",
        )
    return repo


def _attach(repo: Repository) -> Founded | None:
    had_branch = read_ref(repo.common_dir, f"refs/heads/{CODE_REPOSITORY_BRANCH}")
    workspace = workspace_discovery.existing(repo, ask_remote=True)
    if workspace and (had_branch or workspace.branch != CODE_REPOSITORY_BRANCH):
        raise Refused(
            f"there is a workspace in {_location(workspace)} already", hint="add a board with: mustered board add KEY"
        )
    return Founded(_location(workspace), workspace.branch) if workspace else None


def _create(folder: Path) -> Repository:
    folder.mkdir(parents=True, exist_ok=True)
    git.run(folder, "init", f"--initial-branch={git.config(folder).get('init.defaultbranch', 'main')}")
    repo = workspace_discovery.repository(folder)
    assert repo
    return repo


def _branch_for(repo: Repository) -> str:
    """A repository with neither commits nor files is given over to the board; any other holds code."""
    has_files = repo.root and any(not entry.name.startswith(".") for entry in repo.root.iterdir())
    branch = checkouts.branch_of(repo.git_dir)
    if branch and not has_files and not git.run(repo.common_dir, "for-each-ref", "--count=1"):
        return branch
    if read_ref(repo.common_dir, f"refs/heads/{CODE_REPOSITORY_BRANCH}"):
        raise Refused(f"the branch {CODE_REPOSITORY_BRANCH} exists, and holds no board", hint="rename that branch")
    if repo.root and (repo.root / checkouts.FOLDER).exists():
        raise Refused(f"{repo.root / checkouts.FOLDER} is in the way of the board's checkout", hint="move it aside")
    return CODE_REPOSITORY_BRANCH


def _owner(folder: Path, email: str | None) -> Identity:
    config = git.config(folder)
    email = email or config.get("user.email")
    if not email:
        raise Refused(
            "git has no user.email, and the workspace's owner needs one",
            hint="run `git config --global user.email you@example.com`, or pass --email",
        )
    return Identity(config.get("user.name") or email.partition("@")[0], email)


def _handle_from(owner: Identity, taken: set[str]) -> str:
    first_name = slugify(owner.name, "").partition("-")[0]
    choices = (first_name, slugify(owner.email.partition("@")[0], ""), "owner")
    return next(choice[:39] for choice in choices if choice and choice not in taken)


def _key_from(name: str) -> str:
    words = [word for word in slugify(name, "").upper().split("-") if re.match("[A-Z]", word)] or ["WORK"]
    return "".join(word[0] for word in words[:4]) if len(words) > 1 else words[0][: 4 if len(words[0]) < 5 else 3]


def _location(workspace: Workspace) -> str:
    checkout = checkouts.find(workspace)
    return str(checkout.root if checkout else workspace.git_dir)
