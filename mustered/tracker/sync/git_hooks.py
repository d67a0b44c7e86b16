"""The git hooks: installing them, and the checks that they run. These work on one clone, so no server offers them."""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from mustered.bundled import DATA
from mustered.files import paths
from mustered.model.errors import Invalid, NotFound, Refused
from mustered.model.frozen import frozen
from mustered.model.members import SYSTEM
from mustered.model.problems import Problem
from mustered.rules.permissions import Permission, require
from mustered.store import workspace_discovery
from mustered.store.disk.locks import read_text
from mustered.store.git import checkouts, git, hooks
from mustered.store.git.board_changes import Differences
from mustered.store.git.objects import Identity, Objects
from mustered.store.session import DAEMON, Caller, Session
from mustered.store.transaction import Transaction
from mustered.store.workspace import Workspace
from mustered.tracker.sync import branch_review

ATTRIBUTES = ".gitattributes"
WORKFLOW = ".github/workflows/mustered-review.yml"


@frozen
class Installed:
    installed: Sequence[str]


def install(folder: Path, caller: Caller, command: str, github_source: str | None) -> Installed:
    """A bare repository gets pre-receive, and a checkout gets the merge driver and pre-commit."""
    repo = workspace_discovery.repository(folder)
    if repo and not checkouts.main_root(repo.common_dir) and not repo.root and not github_source:
        return Installed([str(hooks.install_hook(repo.common_dir, "pre-receive", command))])
    workspace = workspace_discovery.find(folder)
    done = Transaction.run(workspace, caller, lambda tx: _commit_files(tx, github_source))
    if checkout := checkouts.find(workspace):
        hooks.install_driver(checkout.root, command)
        done += ["the merge driver", str(hooks.install_hook(checkout.root, "pre-commit", command))]
    return Installed(done)


def _commit_files(tx: Transaction, github_source: str | None) -> list[str]:
    files, attributes = {}, tx.read(ATTRIBUTES) or b""
    if b"merge=mustered" not in attributes:
        files[ATTRIBUTES] = (attributes.rstrip(b"\n") + b"\n").lstrip(b"\n") + (
            DATA / "hooks/gitattributes"
        ).read_bytes()
    if github_source:
        require(tx.actor, Permission.OWNER, "add a workflow")
        if "${{" in github_source or github_source.startswith("-"):
            raise Invalid(f"“{github_source}” is not something that pip installs", hint="give a URL, as git+https://…")
        workflow = (DATA / "hooks/review.yml").read_text()
        branch = tx.workspace.main_branch(tx.view.settings)
        for name, value in (("BOARD_BRANCH", branch), ("MUSTERED_SOURCE", github_source)):
            workflow = workflow.replace(name, json.dumps(value))
        files[WORKFLOW] = workflow.encode()
    tx.write(files)
    tx.say("Mustered", f"add {' and '.join(files)}")
    return list(files)


def staged_problems(workspace: Workspace, folder: Path) -> Sequence[Problem]:
    """What committing the index would add. During `git commit -a`, the index is the one that git names."""
    repo = workspace_discovery.repository(folder)
    if not (repo and repo.root and checkouts.branch_of(repo.git_dir) in (workspace.branch, None)):
        checkout = checkouts.find(workspace)
        if checkout is None:
            raise NotFound("a bare repository has nothing staged")
        repo = workspace_discovery.Repository(workspace.git_dir, checkout.git_dir, checkout.root)
    assert repo.root
    index = Path(os.environ.get("GIT_INDEX_FILE") or repo.git_dir / "index").resolve()
    tree = git.run(
        repo.root,
        *git.NO_HOOKS,
        "write-tree",
        env={"GIT_INDEX_FILE": str(index)} if index.parent == repo.git_dir else {},
    )
    objects, head = Objects(workspace.git_dir), git.run(repo.root, "rev-parse", "HEAD")
    parents = [head, *(read_text(repo.git_dir / "MERGE_HEAD") or "").split()]
    author = Identity(SYSTEM.name, SYSTEM.commit_email)
    return branch_review.preview(
        workspace, head, objects.build_commit(tree, parents, "staged", author, workspace.clock(), sign=False)
    ).problems


def pushed_problems(folder: Path, updates: Iterable[str]) -> list[Problem]:
    """`updates` are pre-receive's lines. Only the board's own branch is held to this; proposals are reviewed later."""
    repo = workspace_discovery.repository(folder)
    if repo is None:
        raise Refused(f"{folder} is not a git repository")
    objects = Objects(repo.common_dir)
    problems: list[Problem] = []
    for old, new, ref in (line.split() for line in updates if line.strip()):
        if not (ref.startswith("refs/heads/") and objects.has(old) and objects.has(new)):
            continue
        settings = Differences(objects).content(old, paths.SETTINGS)
        workspace = Workspace(repo.common_dir, ref.removeprefix("refs/heads/"))
        if settings and workspace.main_branch(settings) == workspace.branch:
            base = objects.merge_base(old, new)
            if base:
                problems += branch_review.preview(workspace, base, new).problems
            else:
                problems += Session.run(workspace.at(new), DAEMON, lambda session: session.view.problems())
    return problems
