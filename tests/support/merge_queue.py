"""A board with checks, whose pull requests a test opens, approves and has the queue work on."""

import shlex

CHORE = "code.merge_queue.jobs"
RULE = "! ls bad* 2>/dev/null && ! { test -e left && test -e right; }"
"""A file whose name starts with `bad` fails it, and so do `left` and `right` together."""


def passes(names):
    return not any(name.startswith("bad") for name in names) and not {"left", "right"} <= set(names)


class Queue:
    """The checks run outside the sandbox, so that they can note each tree that they see."""

    def __init__(self, project, folder):
        self.project, self.ws, self.log = project, project.ws, folder / "checked"
        self.gate = folder / "gate"
        self.log.touch()
        project.origin.git("config", "core.logAllRefUpdates", "true")
        self.ws.do("set_sandbox", engine="off")
        self.check(RULE)

    def check(self, command):
        """While the file `gate` exists, a check waits."""
        log, gate = shlex.quote(str(self.log)), shlex.quote(str(self.gate))
        noted = f"git rev-parse HEAD^{{tree}} >> {log}; while test -e {gate}; do sleep 0.05; done"
        self.ws.do("set_checks", board="WEB", checks=[f"{noted}; {command}"], unsandboxed=True)

    @property
    def checked(self):
        return self.log.read_text().split()

    def opened(self, path, text="", **fields):
        """A task of Dev's in review, with a pull request that adds one file."""
        ref = self.project.task(path, **fields)
        self.project.push_by_hand(f"task/{ref}", path, text)
        self.ws.do("open_pull_request", ref=ref)
        self.ws.move(ref, "review", by="dev")
        return ref

    def approve(self, ref, by=None):
        arguments = {"ref": ref, "commit": self.project.tip(f"task/{ref}"), "queue_only": True}
        if not by:
            return self.ws.do("merge_pull_request", **arguments)
        with self.project.run(by, ref) as run:
            return run.merge_pull_request(**arguments)

    def approved(self, path, text="", by=None, **fields):
        self.approve(ref := self.opened(path, text, **fields), by)
        return ref

    def work(self):
        self.ws.chore(CHORE)

    def pull(self, ref):
        return self.ws.do("get_code", ref=ref)["pulls"][0]

    def said(self, ref):
        return [comment["body"] for comment in self.ws.get(ref)["comments"]]

    def statuses(self, *refs):
        return [self.ws.get(ref)["status"] for ref in refs]

    def files(self, commit="develop"):
        return set(self.project.origin.git("ls-tree", "--name-only", commit).split()) - {"README"}

    def tips(self):
        """Each that the development branch has had since the checks were set, oldest first."""
        return self.project.origin.git("reflog", "--format=%H", "develop").split()[::-1]

    def tree(self, commit):
        return self.project.origin.git("rev-parse", f"{commit}^{{tree}}")
