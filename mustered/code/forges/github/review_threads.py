"""Resolving threads of line comments. Only GraphQL knows of that."""

from mustered.code.forges.github import reviews
from mustered.code.forges.github.api import Api
from mustered.model.forges import ForgeThread

_THREADS = """query Threads($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      nodes { id isResolved resolvedBy { login } comments(first: 1) { nodes { fullDatabaseId } } }
      pageInfo { hasNextPage endCursor }
    }
  } }
}"""
_RESOLVE = "mutation Resolve($id: ID!) { resolveReviewThread(input: {threadId: $id}) { clientMutationId } }"
_REOPEN = "mutation Reopen($id: ID!) { unresolveReviewThread(input: {threadId: $id}) { clientMutationId } }"


def of_pull(api: Api, full_name: str, number: int) -> list[ForgeThread]:
    owner, _, name = full_name.partition("/")
    is_writer, after = reviews.writers(api, f"/repos/{full_name}"), None
    found: list[ForgeThread] = []
    while True:
        pull = api.graphql(_THREADS, owner=owner, name=name, number=number, after=after)["repository"]["pullRequest"]
        for each in (page := pull["reviewThreads"])["nodes"]:
            by = each["resolvedBy"]["login"] if each["isResolved"] and is_writer(each["resolvedBy"]) else None
            firsts = (f"line-{first['fullDatabaseId']}" for first in each["comments"]["nodes"])
            found += [ForgeThread(each["id"], first, each["isResolved"], by) for first in firsts]
        if not page["pageInfo"]["hasNextPage"]:
            return found
        after = page["pageInfo"]["endCursor"]


def resolve(api: Api, thread: str, *, resolved: bool) -> None:
    api.graphql(_RESOLVE if resolved else _REOPEN, id=thread)
