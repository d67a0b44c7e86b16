"""Which workspace a folder means."""

from pathlib import Path

from mustered.files.paths import SETTINGS
from mustered.model.errors import MusteredError, NotFound
from mustered.model.frozen import frozen
from mustered.model.settings import CODE_REPOSITORY_BRANCH
from mustered.store.disk import group_modes
from mustered.store.disk.locks import read_text
from mustered.store.git import checkouts, git
from mustered.store.session import DAEMON, Session
from mustered.store.workspace import Workspace, read_ref, remote_branch


@frozen
class Repository:
    common_dir: Path
    git_dir: Path
    root: Path | None


def repository(folder: Path) -> Repository | None:
    if not folder.is_dir():
        raise NotFound(f"{folder} is not a folder")
    asked = ("--path-format=absolute", "--git-common-dir", "--git-dir", "--show-object-format", "--show-toplevel")
    result = git.attempt(folder, "rev-parse", *asked)
    # In a bare repository the last question fails, after the others were answered.
    answers = result.stdout.decode(errors="surrogateescape").splitlines()
    if len(answers) < 3:
        complaint = result.stderr.decode(errors="replace").strip()
        if "not a git repository" in complaint:
            return None
        if "safe.bareRepository" in complaint:
            raise MusteredError(
                f"{folder.resolve()} is a bare repository, which git is set not to use (safe.bareRepository=explicit)",
                hint="work in an ordinary clone of it, or run: git config --global safe.bareRepository all",
            )
        raise git.GitFailed("rev-parse", complaint)
    if answers[0] == asked[0]:  # Git repeats an option that it does not know.
        raise MusteredError("this git is older than 2.31", hint="install a newer one from https://git-scm.com")
    common, own = Path(answers[0]).resolve(), Path(answers[1]).resolve()
    if answers[2] != "sha1" or (common / "reftable").is_dir():
        raise git.unsupported(common, f"{answers[2]} object ids" if answers[2] != "sha1" else "reftable")
    if len(answers) > 3 and common.name != ".git" and common != folder:
        repository(common)  # Git is run in there too, and may refuse it as bare.
    group_modes.honour(common)
    return Repository(common, own, Path(answers[3]) if len(answers) > 3 else None)


def find(folder: Path) -> Workspace:
    """Inside a checkout of a workspace, its checked-out branch. Anywhere else, the workspace's branch."""
    repo = repository(folder)
    if workspace := repo and existing(repo):
        return workspace
    raise NotFound(
        f"there is no Mustered workspace in {folder.resolve()}",
        hint="start one with `mustered init`, or name its folder with -C",
    )


def existing(repo: Repository, *, ask_remote: bool = False) -> Workspace | None:
    branch = checkouts.branch_of(repo.git_dir)
    workspace = Workspace(repo.common_dir, CODE_REPOSITORY_BRANCH)
    is_unrecorded = repo.root and repo.git_dir == repo.common_dir and not checkouts.main_root(repo.common_dir)
    if is_unrecorded and not workspace.is_read_only:
        (workspace.private / "root").write_text(str(repo.root))
    if _holds_workspace(repo, branch):
        if branch:
            return Workspace(repo.common_dir, branch)
        return Workspace(repo.common_dir, "HEAD", pinned=read_text(repo.git_dir / "HEAD"))

    if workspace.is_read_only and not read_ref(repo.common_dir, workspace.ref):  # No branch can be made.
        remote = remote_branch(repo.common_dir, workspace.branch)
        commit = remote and read_ref(repo.common_dir, f"refs/remotes/{remote}")
        return workspace.at(commit) if commit else None
    if not (read_ref(repo.common_dir, workspace.ref) or _attach(workspace, ask_remote)):
        return None
    if checkout := checkouts.find(workspace):
        checkouts.share_keys(repo.common_dir, checkout)
    else:
        if git.attempt(repo.common_dir, "cat-file", "-e", f"{workspace.ref}:{SETTINGS}").returncode:
            return None
        checkouts.ensure(workspace)
    return workspace


def _holds_workspace(repo: Repository, branch: str | None) -> bool:
    if branch and not read_ref(repo.common_dir, f"refs/heads/{branch}"):
        return False
    if repo.root and (repo.root / SETTINGS).is_file():
        return True
    return git.attempt(repo.git_dir, "cat-file", "-e", f"HEAD:{SETTINGS}").returncode == 0


def _attach(workspace: Workspace, ask_remote: bool) -> bool:
    """Give a fresh clone a remote's board. A single-branch clone has to fetch it first."""
    if track(workspace):
        return True
    from mustered.store.git import remotes

    # Any other remote may be another project's.
    own = [
        remote for n, remote in enumerate(remotes.configured(workspace).values()) if not n or remote.name == "upstream"
    ]
    return any(remote.look_for_board(always=ask_remote) for remote in own) and track(workspace)


def track(workspace: Workspace) -> bool:
    """Make the branch from a remote's copy, if there is one."""
    if remote := remote_branch(workspace.git_dir, workspace.branch):
        git.attempt(workspace.git_dir, *git.NO_HOOKS, "branch", "--track", workspace.branch, f"refs/remotes/{remote}")
    return read_ref(workspace.git_dir, workspace.ref) is not None


def main_line(workspace: Workspace) -> Workspace:
    """The workspace's own branch, whichever one is checked out. The server and the daemon work there."""
    main = workspace.on(Session.run(workspace, DAEMON, lambda session: workspace.main_branch(session.view.settings)))
    if not read_ref(main.git_dir, main.ref):
        track(main)
    return main
