"""Pull requests that people review while scripted agents build and merge them."""

from contextlib import contextmanager

from mustered.code.reviews import gates
from mustered.model.runtimes import Runtime
from mustered.runs import briefing, steering
from mustered.store.session import DAEMON, Session
from mustered.store.state import runs

CODE = "def greet(name):\n    print('helo')\n    return name\n"


class Desk:
    def __init__(self, project):
        self.project, self.ws = project, project.ws

    def opened(self, path="app.py", text=CODE):
        """A task of Dev's in review."""
        ref = self.project.task(path)
        self.project.push_by_hand(f"task/{ref}", path, text)
        self.ws.do("open_pull_request", ref=ref, by="bo")
        self.ws.move(ref, "review", by="dev")
        return ref

    def pull(self, ref):
        return self.ws.do("get_code", ref=ref)["pulls"][0]

    def comment(self, ref, text, line=2, **more):
        place = {} if "thread" in more else {"path": "app.py", "line": line}
        return self.ws.do("comment_on_code", ref=ref, text=text, commit=self.pull(ref)["commit"], **place, **more)["id"]

    def review(self, ref, **arguments):
        return self.ws.do("review_pull_request", ref=ref, commit=self.pull(ref)["commit"], **arguments)

    @contextmanager
    def run(self, agent, ref):
        """With no clone."""
        with self.project.run(agent, ref, Runtime.COMMAND, prepare=False) as playing:
            yield playing

    def lead_approves(self, ref, **arguments):
        with self.run("lead", ref) as lead:
            return lead.finish_review(summary="Good.", approve=True, commit=self.pull(ref)["commit"], **arguments)

    def lands(self, ref):
        self.ws.chore("code.merge_queue.jobs")
        return self.pull(ref)["state"] == "merged"

    def look(self, look):
        return Session.run(self.ws.workspace, DAEMON, look)

    def awaiting(self, handle):
        found = self.look(lambda session: gates.awaiting(session, session.view.members[handle]))
        return [(each.ref, each.why) for each in found]

    def alerts(self, handle):
        self.ws.chore("code.reviews.review_reminders"), self.ws.chore("daemon.notice_causes")
        return self.ws.alerts(handle)

    def briefing(self, agent, ref):
        return self.ws.do("get_briefing", handle=agent, ref=ref)["briefing"]

    def follow_up(self, earlier):
        def told(session):
            agent, item = session.view.agent(earlier.run.agent), session.view.item(earlier.run.ref)
            return briefing.follow_up(session, agent, item, earlier.run, runs.get(session.state, earlier.run.id))

        return self.look(told)

    def steering(self, playing):
        return self.look(lambda session: steering.waiting(session, playing.run))

    def due_now(self):
        """The agents whose runs wait for no quiet period."""
        self.ws.tick()
        waiting = self.look(lambda session: (runs.find(session.state, "queued"), session.now))
        return [run.agent for run in waiting[0] if run.not_before[:19] <= waiting[1].isoformat()[:19]]
