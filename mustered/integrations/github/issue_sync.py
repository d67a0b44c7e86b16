"""To come."""

from mustered.store.workspace import Workspace


def chore(workspace: Workspace) -> float:
    return 3600
