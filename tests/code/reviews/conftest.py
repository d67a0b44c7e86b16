import pytest

CODE = "".join(f"line {n}\n" for n in range(1, 11))


class Desk:
    """One pull request of dev's, which adds the ten lines of app.py, and the actions on it."""

    def __init__(self, project):
        self.project, self.ws = project, project.ws
        self.ref = project.task()
        project.push_by_hand(f"task/{self.ref}", "app.py", CODE)
        with project.run("dev", self.ref, prepare=False) as dev:
            self.commit = dev.open_pull_request()["commit"]
            self.ws.move(self.ref, "review", by="dev")

    def do(self, action, by=None, **arguments):
        return self.ws.do(action, by=by, ref=self.ref, **arguments)

    def comment(self, text="Why?", by=None, **where):
        where = where if "thread" in where else {"path": "app.py", "line": 2, "commit": self.commit, **where}
        return self.do("comment_on_code", by=by, text=text, **where)["id"]

    def review(self, text="", by=None, **arguments):
        return self.do("review_pull_request", by=by, text=text, **{"commit": self.commit, **arguments})

    def seen(self, by=None, **arguments):
        return self.do("list_review_threads", by=by, **arguments)

    def said(self):
        return [[f"{c['author']}: {c['text']}" for c in thread["comments"]] for thread in self.seen()["threads"]]

    def states(self):
        return [(thread["is_unanswered"], thread["resolved_by"]) for thread in self.seen()["threads"]]

    def file(self, remark_id):
        return next(self.ws.path.glob(f"reviews/*/*/*.{remark_id}.md"))


@pytest.fixture
def desk(project):
    return Desk(project)
