"""GitHub's own merge queue. Only GraphQL can tell what is in it, or take something out."""

from contextlib import suppress

from mustered.code.forges.github.api import Api, Declined, Json
from mustered.model.errors import Refused, Unreachable
from mustered.model.forges import QueueRemoval, QueueStatus, RemovalKind

_STATUS = """query Status($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    id isMergeQueueEnabled isInMergeQueue
    timelineItems(last: 1, itemTypes: [REMOVED_FROM_MERGE_QUEUE_EVENT]) {
      nodes { ... on RemovedFromMergeQueueEvent { id reason actor { login } } }
    }
  } }
}"""
_ENQUEUE = """mutation Enqueue($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId }
}"""
_DEQUEUE = "mutation Dequeue($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }"
_KINDS = {
    **dict.fromkeys(("merged", "merge", "already_merged"), RemovalKind.MERGED),
    **dict.fromkeys(("failed_checks", "ci_failure", "merge_conflict"), RemovalKind.FAILED),
    "manual": RemovalKind.BY_HAND,
}
"""The schema leaves the reason open. These are the timeline's words and the webhook's."""


def status(api: Api, full_name: str, number: int) -> QueueStatus:
    owner, _, name = full_name.partition("/")
    found = api.graphql(_STATUS, owner=owner, name=name, number=number)["repository"]["pullRequest"]
    removal = next(map(_removal, found["timelineItems"]["nodes"]), None)
    return QueueStatus(number, found["id"], found["isMergeQueueEnabled"], found["isInMergeQueue"], removal)


def enqueue(api: Api, full_name: str, pull: QueueStatus, head_commit: str) -> None:
    try:
        api.graphql(_ENQUEUE, id=pull.id, head=head_commit)
    except (Declined, Unreachable) as error:
        with suppress(Declined):  # Only the reply may have been lost, or a person came first.
            if status(api, full_name, pull.number).is_queued:
                return
        if isinstance(error, Declined) and error.status != 401:
            raise Refused(f"GitHub would not put #{pull.number} in its merge queue: {error.said}") from None
        raise


def dequeue(api: Api, pull: QueueStatus) -> None:
    api.graphql(_DEQUEUE, id=pull.id)


def _removal(event: Json) -> QueueRemoval:
    reason, by = (event["reason"] or "no reason given").lower(), (event["actor"] or {}).get("login", "ghost")
    return QueueRemoval(event["id"], _KINDS.get(reason, RemovalKind.OTHER), reason.replace("_", " "), by)
