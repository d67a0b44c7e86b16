"""GitHub's own merge queue, and the three GraphQL operations that reach it. They follow GitHub's GraphQL reference."""

from dataclasses import dataclass, field

QUEUE_BOT = "github-merge-queue"


@dataclass
class MergeQueue:
    repository: object
    entries: list = field(default_factory=list)
    """The numbers of the pull requests in it."""
    removals: dict = field(default_factory=dict)
    entered: list = field(default_factory=list)
    """Every number that was ever put in."""

    @classmethod
    def require(cls, repository, branch):
        repository.merge_queues[branch] = cls(repository)
        return repository.merge_queues[branch]

    def add(self, number):
        self.entries.append(number), self.entered.append(number)

    def remove(self, number, reason, by=QUEUE_BOT):
        """The timeline has this event also for one that merged."""
        self.entries.remove(number)
        earlier = self.removals.setdefault(number, [])
        earlier.append({"id": f"RFMQE_{number}_{len(earlier)}", "reason": reason, "actor": {"login": by}})

    def merge(self):
        """Its checks have passed for all that are in it."""
        with self.repository.hub.lock:
            for number in list(self.entries):
                self.remove(number, "merged"), self.repository.merge(number, f"{QUEUE_BOT}[bot]")


class Failure(Exception):
    """GraphQL gives it with the status 200."""

    def __init__(self, message, kind="UNPROCESSABLE"):
        self.body = {"data": None, "errors": [{"message": message} | ({"type": kind} if kind else {})]}


def operation_in(document):
    return next(name for name in ("enqueuePullRequest", "dequeuePullRequest", "pullRequest") if f"{name}(" in document)


def answer(hub, token, operation, variables):
    if operation == "pullRequest":
        full_name, number = f"{variables['owner']}/{variables['name']}", variables["number"]
    else:
        full_name, number = variables["id"].removeprefix("PR_").split("#")
    repository = hub.repositories[full_name.lower()]
    repository.follow_branches()
    pull = repository.pulls[int(number)]
    queue = repository.merge_queues.get(pull.base)
    if not token.may(repository, *(("pull_requests", "read") if operation == "pullRequest" else ("contents", "write"))):
        raise Failure("Resource not accessible by integration", "FORBIDDEN")
    if operation == "pullRequest":
        return {"data": {"repository": {"pullRequest": _status(repository, pull, queue)}}}
    if operation == "enqueuePullRequest":
        _enqueue(repository, pull, queue, variables["head"])
    elif queue and pull.number in queue.entries:
        queue.remove(pull.number, "manual", token.login.removesuffix("[bot]"))
    else:
        raise Failure("Pull request is not in the queue")
    return {"data": {operation: {"clientMutationId": None}}}


def _status(repository, pull, queue):
    return {
        "id": f"PR_{repository.full_name}#{pull.number}",
        "isMergeQueueEnabled": bool(queue),
        "isInMergeQueue": bool(queue and pull.number in queue.entries),
        "timelineItems": {"nodes": queue.removals.get(pull.number, [])[-1:] if queue else []},
    }


def _enqueue(repository, pull, queue, head):
    if not queue or pull.state != "open" or repository.merged_tree(pull) is None:
        raise Failure("Pull request is not mergeable")
    if head != pull.commit:
        raise Failure("Expected head OID does not match the head of the pull request")
    if pull.number in queue.entries:
        raise Failure("Pull request is already in the queue")
    if repository.merges_refused:
        raise Failure(f"Pull request {repository.merges_refused}")
    queue.add(pull.number)
