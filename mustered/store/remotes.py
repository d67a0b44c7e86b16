"""The remote that a workspace's branch follows."""

from mustered.store.workspace import Workspace, read_ref, remote_branch


def upstream_commit(workspace: Workspace) -> str | None:
    name = remote_branch(workspace.git_dir, workspace.branch)
    return read_ref(workspace.git_dir, f"refs/remotes/{name}") if name else None
