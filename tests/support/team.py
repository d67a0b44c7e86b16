"""Two people with clones of one remote."""

from dataclasses import dataclass

from tests.support.clone import Clone, git


@dataclass
class Team:
    remote: Clone
    ana: Clone
    bo: Clone

    @classmethod
    def around(cls, ana):
        folder = ana.path.parent
        ana.add("bo", role="admin")
        git(folder, "init", "-q", "--bare", "remote.git")
        ana.git("remote", "add", "origin", "../remote.git")
        ana.do("sync", yes=True)
        remote = Clone(folder / "remote.git")
        bo = remote.clone(folder / "bo", user="bo")
        bo.do("sync", yes=True)
        return cls(remote, ana, bo)

    def sync(self):
        """Ana first, so that hers is the upstream side."""
        for clone in (self.ana, self.bo, self.ana):
            clone.do("sync")
        assert self.ana.head == self.bo.head == self.remote.head
        assert self.ana.git("status", "--porcelain") == self.bo.git("status", "--porcelain") == ""

    def protect(self):
        """The remote refuses pushes to main, as a host's branch protection does."""
        said = "Changes must be made through a pull request."
        script = f"#!/bin/sh\nif grep -q refs/heads/main; then echo '{said}'; exit 1; fi\n"
        hook = self.remote.write("hooks/pre-receive", script)
        hook.chmod(0o755)
        return hook
