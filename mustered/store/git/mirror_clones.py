"""A mirror clone, where a plain `git fetch` forces the remote's branch on the clone's own, unpushed commits and all."""

from mustered.store.git import git
from mustered.store.git.objects import Objects


def shield(objects: Objects, ref: str) -> None:
    """Let a fetch move the branch only forward. Of two refspecs that lead to it, git follows the first."""
    for remote in objects.repo.remotes:
        specs = (remote.get_refspec(n) for n in range(remote.refspec_count))
        spec = next((each for each in specs if each.string in remote.fetch_refspecs and each.dst_matches(ref)), None)
        if spec and spec.force:
            key = f"remote.{remote.name}.fetch"
            # As a pattern, or a fetch would fail until the remote has the branch.
            forward = ":".join(name.replace("/", "/*", 1) for name in (spec.rtransform(ref), ref))
            git.run(objects.git_dir, "config", "--fixed-value", "--replace-all", key, forward, spec.string)
            git.run(objects.git_dir, "config", "--add", key, spec.string)
