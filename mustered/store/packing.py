"""Having git pack loose objects. Its own commands see to that, but a board may never see one of them."""

from contextlib import suppress

from mustered.model.errors import MusteredError
from mustered.store import git
from mustered.store.workspace import Workspace

_LOOSE = 6700 // 256
"""Git's default `gc.auto`, in the one folder of 256 that it takes as its sample."""
_ASKING = "0"
"""Git may decline, so only the commits whose id starts with this ask: one in 16."""


def when_due(workspace: Workspace) -> None:
    """Git decides, by the user's settings, and packs in the background."""
    with suppress(OSError, MusteredError):
        if workspace.head().startswith(_ASKING) and len(list((workspace.git_dir / "objects/17").iterdir())) > _LOOSE:
            git.attempt(workspace.git_dir, "gc", "--auto", "--quiet")
