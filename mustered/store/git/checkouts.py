"""Finding where a branch is checked out, and making the `.mustered/` checkout of a code repository."""

import os
from pathlib import Path

from mustered.model.errors import Refused
from mustered.model.frozen import frozen
from mustered.store.disk.locks import WRITE_LOCK, locked, read_text
from mustered.store.git import git, git_crypt
from mustered.store.workspace import Workspace

FOLDER = ".mustered"
_LOCK_REASON = "the Mustered board"
_OPERATIONS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


@frozen
class Checkout:
    root: Path
    git_dir: Path
    """This worktree's own git directory, which holds its HEAD and index."""

    def operation(self) -> str | None:
        """The git command that a person is in the middle of."""
        return next((name for file, name in _OPERATIONS.items() if (self.git_dir / file).exists()), None)


def branch_of(git_dir: Path) -> str | None:
    """The branch that a worktree is on. During a rebase, that is the one being rebased."""
    for file in ("HEAD", "rebase-merge/head-name", "rebase-apply/head-name"):
        ref = (read_text(git_dir / file) or "").removeprefix("ref: ")
        if ref.startswith("refs/heads/"):
            return ref.removeprefix("refs/heads/")
    return None


def find(workspace: Workspace) -> Checkout | None:
    common = workspace.git_dir
    if branch_of(common) == workspace.branch and (root := main_root(common)):
        return Checkout(root, common)
    for git_dir in _linked(workspace):
        # In a moved or copied repository, git's own record still names the old place.
        recorded = (git_dir / (read_text(git_dir / "gitdir") or "")).parent
        for folder in ((main_root(common) or common) / FOLDER, recorded):
            pointer = (read_text(folder / ".git") or "").removeprefix("gitdir: ")
            if pointer and (folder / pointer).resolve() == git_dir:
                return Checkout(folder.resolve(), git_dir)
    return None


def main_root(git_dir: Path) -> Path | None:
    """The top folder of a clone's first worktree. A bare repository has none."""
    if git_dir.name == ".git" and "bare = true" not in (read_text(git_dir / "config") or ""):
        return git_dir.parent
    if "worktree = " in (read_text(git_dir / "config") or ""):
        return (git_dir / git.config(git_dir)["core.worktree"]).resolve()
    # Git keeps no record of the worktree of a --separate-git-dir, so discovery leaves one.
    noted = read_text(git_dir / "mustered" / "root")
    return Path(noted) if noted and Path(noted, ".git").is_file() else None


def _linked(workspace: Workspace) -> list[Path]:
    folders = sorted(workspace.git_dir.glob("worktrees/*"))
    return [folder for folder in folders if branch_of(folder) == workspace.branch]


def ensure(workspace: Workspace) -> None:
    """Check the board's branch out beside the code, unless it is checked out already."""
    root = main_root(workspace.git_dir)
    if root is None or workspace.is_read_only or find(workspace):
        return
    with locked(workspace.private / WRITE_LOCK):
        if not find(workspace):
            _add(workspace, root / FOLDER)


def share_keys(git_dir: Path, checkout: Checkout) -> None:
    git_crypt.share(git_dir, checkout.git_dir, checkout.root)


def _add(workspace: Workspace, folder: Path) -> None:
    import shutil

    if folder.exists() and any(folder.iterdir()):
        if (folder / ".git").is_file():
            return  # A person has switched it to another branch, to prepare a pull request.
        raise Refused(f"{folder} is in the way of the board's checkout", hint="move it aside")
    for stale in _linked(workspace):
        if read_text(stale / "locked") == _LOCK_REASON:
            shutil.rmtree(stale)
    exclude = workspace.git_dir / "info" / "exclude"
    if f"/{FOLDER}/" not in (read_text(exclude) or "").split("\n"):
        exclude.parent.mkdir(exist_ok=True)
        with exclude.open("a") as file:
            file.write(f"\n/{FOLDER}/\n")
    whole, has_keys = ("-c", "core.sparseCheckout=false"), git_crypt.exist(workspace.git_dir)
    adding = ("worktree", "add", "-f", "--lock", "--no-checkout" if has_keys else "--checkout")
    lenient = {"GIT_LFS_SKIP_DOWNLOAD_ERRORS": "1"}  # A picture that cannot be had must not keep the board shut.
    git.run(folder.parent, *git.NO_HOOKS, *whole, *adding, str(folder), workspace.branch, env=lenient)
    own_dir = Path(git.run(folder, "rev-parse", "--absolute-git-dir"))
    if has_keys:
        share_keys(workspace.git_dir, Checkout(folder, own_dir))
        git.run(folder, *git.NO_HOOKS, *whole, "read-tree", "--reset", "-u", "HEAD", env=lenient)
    (own_dir / "locked").write_text(_LOCK_REASON)  # `worktree add` takes a reason only from git 2.33 on.
    (folder / ".git").write_text(f"gitdir: {os.path.relpath(own_dir, folder)}\n")

    # The code's hooks must not fire on the board. An include does that without extensions.worktreeConfig,
    # which changes how git reads core.bare and core.worktree.
    own_config = workspace.private / "checkout.config"
    hooks = os.path.relpath(workspace.private / "hooks", folder)
    # These stop only the hooks that a config names.
    own_config.write_text("".join(f'[hook "{event}"]\n\tenabled = false\n' for event in git.HOOK_EVENTS))
    for switch in git.hook_switches(folder):
        git.run(folder, "config", "--file", str(own_config), switch, "false")
    git.run(folder, "config", "--file", str(own_config), "core.hooksPath", hooks)
    git.run(folder, "config", "--file", str(own_config), "core.sparseCheckout", "false")
    git.run(folder, "config", f"includeIf.gitdir:**/worktrees/{own_dir.name}.path", "mustered/checkout.config")
