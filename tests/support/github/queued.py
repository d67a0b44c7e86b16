"""Pull requests on the stand-in that an agent approves, on a board with a check."""

from mustered.code.merge_queue import merges
from mustered.code.proofs import records
from mustered.code.pulls import repository_events
from mustered.model.runs import Trigger, Why
from mustered.model.runtimes import Runtime
from mustered.runs import queue, start
from mustered.store.session import DAEMON, Session
from mustered.store.state import runs
from tests.support.checks import set_commands
from tests.support.clone import git
from tests.support.project import Playing

CHECK = "test ! -e bad && ! test -e left -a -e right && test ! -e needy -o -e needed"
"""It fails with `bad`, with `left` and `right` together, and with `needy` unless there is `needed`."""
MERGE = "PUT /repos/{owner}/{repo}/pulls/{pull_number}/merge"


class Queued:
    def __init__(self, project, shop):
        self.project, self.ws, self.shop, self.refs = project, project.ws, shop, {}
        self.issue = self.ws.new("An issue")
        set_commands(project, CHECK)

    def opened(self, *files):
        """A task in review, with a commit for each file. It is known by the number of its pull request."""
        ws, ref = self.ws, self.ws.new("Greet", parent=self.issue, skill="backend")
        for name in files:
            self.shop.commit(f"task/{ref}", {name: name}, start="develop")
        ws.update(ref, assignee="dev", status="in-progress")
        number = ws.do("open_pull_request", ref=ref)["number"]
        ws.move(ref, "review", by="dev")
        self.refs[number] = ref
        return number

    def merge(self, number, **options):
        """In a run of the reviewer's, which needs no clone. What was held back during the run is told after it."""
        with Session.open(self.ws.workspace, DAEMON) as session:
            lead, item = session.view.agent("lead"), session.view.item(self.refs[number])
            run = start.begin(
                session, queue.new_run(session, lead, item, Trigger(Why.MENTIONED, "")), Runtime.BUILTIN, None
            )
        try:
            return Playing(self.ws, run, "", self.ws.path).merge_pull_request(
                commit=self.shop.pulls[number].commit, **options
            )
        finally:
            with Session.open(self.ws.workspace, DAEMON) as session:
                runs.update(session.state, run.id, status="completed", ended=run.started)
                repository_events.tell_all(session)

    def approved(self, *files):
        self.merge(number := self.opened(*files), queue_only=True)
        return number

    def work(self):
        self.ws.chore("code.merge_queue.jobs")

    def later(self):
        """A look at the repository, some minutes on, and the queue's work."""
        self.project.look(), self.work()

    def status(self, number):
        return self.ws.get(self.refs[number])["status"]

    def said(self, number):
        return [comment["body"] for comment in self.ws.get(self.refs[number])["comments"]]

    def place(self, number):
        with Session.open(self.ws.workspace, DAEMON) as session:
            (board,) = merges.get_merge_queue(session).items
        return next(pull.queue for pull in (*board.queued, *board.unapproved) if pull.number == number)

    def proofs(self, number):
        with Session.open(self.ws.workspace, DAEMON) as session:
            return records.of_items(session.view, [session.view.item(self.refs[number]).id])

    def woken(self):
        """The runs that wait for these tasks, which are then taken off the queue."""
        found = [(agent, n) for agent, ref in self.ws.queued() for n, own in self.refs.items() if own == ref]
        self.ws.drain()
        return found

    def files(self):
        return git(self.shop.path, "ls-tree", "--name-only", "develop").split()

    def has_proof_of_a_pass(self, number):
        (proof,) = self.proofs(number)
        is_landed = proof.tree == git(self.shop.path, "rev-parse", f"{self.shop.pulls[number].merge_commit}^{{tree}}")
        return is_landed and proof.is_checked and self.status(number) == "done"
