"""Reviews, line comments and their threads. REST has all but resolving, which follows GitHub's GraphQL reference."""

import pygit2

from tests.support.github.merge_queues import Failure
from tests.support.github.routes import found, route
from tests.support.github.world import Refusal

OPERATIONS = ("unresolveReviewThread", "resolveReviewThread", "reviewThreads")
_PULLS = "/repos/{owner}/{repo}/pulls"
_PULL, _COMMENT = _PULLS + "/{pull_number}", _PULLS + "/comments/{comment_id}"
_STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}
_BODY_CHARS = 65_536
THREADS_A_PAGE = 100


def _refuse(message):
    raise Refusal(422, "Unprocessable Entity", errors=[message])


def _check_body(body):
    if len(body) > _BODY_CHARS:
        _refuse("Body is too long (maximum is 65536 characters)")


def _pending(call):
    return [each for each in call.pull.reviews if each["state"] == "PENDING"]


def _hidden(call):
    """A review that is not submitted shows to its author alone."""
    return {each["id"] for each in _pending(call) if each["user"]["login"] != call.token.login}


def _check_none_pending(call):
    if any(each["user"]["login"] == call.token.login for each in _pending(call)):
        _refuse("User can only have one pending review per pull request")


@route(f"GET {_PULL}/reviews", "pull_requests read", paged="")
def reviews(call):
    return [each for each in call.pull.reviews if each["id"] not in _hidden(call)]


@route(f"GET {_PULL}/comments", "pull_requests read", paged="")
def line_comments(call):
    return [each for each in call.pull.line_comments if each["pull_request_review_id"] not in _hidden(call)]


@route(f"POST {_PULL}/reviews", "pull_requests write")
def create_review(call):
    """One comment that does not fit fails them all."""
    repo, pull, by, given = call.repository, call.pull, call.token.login, call.body
    commit, event, comments = given.get("commit_id", pull.commit), given["event"], given.get("comments", [])
    _check_none_pending(call)
    if event != "COMMENT" and by == pull.author:
        _refuse(f"Can not {'approve' if event == 'APPROVE' else 'request changes on'} your own pull request")
    if event != "APPROVE" and not given.get("body"):
        _refuse("Body is required")
    if commit not in pygit2.Repository(repo.path) or not repo.holds(pull.commit, commit):
        _refuse(f"The commitOID is not part of the pull request: {commit}")
    for each in (given, *comments):
        _check_body(each.get("body", ""))
    for each in comments:
        _check_place(repo, pull, commit, each)
    review = repo.review(pull.number, by, given.get("body", ""), _STATES[event], commit)
    for each in comments:
        repo.comment(pull.number, by, **each, review=review)
    return review


def _check_place(repo, pull, commit, comment):
    git = pygit2.Repository(repo.path)
    diff = git.diff(str(git.merge_base(repo.head(pull.base), commit)), commit)
    diff.find_similar()
    patch = next((each for each in diff if each.delta.new_file.path == comment["path"]), None)
    if patch is None:
        _refuse("Path could not be resolved")

    def hunk(side, line):
        spans = ((h.old_start, h.old_lines) if side == "LEFT" else (h.new_start, h.new_lines) for h in patch.hunks)
        return next((start for start, length in spans if start <= line < start + length), None)

    if (last := hunk(comment["side"], comment["line"])) is None:
        _refuse("Line could not be resolved")
    if "start_line" in comment and comment["start_line"] >= comment["line"]:
        _refuse("Pull request review thread start line must precede the end line.")
    if "start_line" in comment and hunk(comment["start_side"], comment["start_line"]) != last:
        _refuse("Pull request review thread start line must be part of the same hunk as the line.")


@route(f"PUT {_PULL}/reviews/{{review_id}}", "pull_requests write")
def update_review(call):
    review = found(next((each for each in call.pull.reviews if each["id"] == int(call.parts["review_id"])), None))
    _check_body(call.body["body"])
    call.repository.edit(review, call.body["body"])
    return review


@route(f"POST {_PULL}/comments/{{comment_id}}/replies", "pull_requests write", 201)
def reply(call):
    _, first = _comment(call)
    _check_none_pending(call), _check_body(call.body["body"])
    if "in_reply_to_id" in first:
        _refuse("Replies to replies are not supported")
    return call.repository.reply(call.pull.number, call.token.login, call.body["body"], first)


@route(f"GET {_COMMENT}", "pull_requests read")
def comment(call):
    return _comment(call)[1]


@route(f"PATCH {_COMMENT}", "pull_requests write")
def update_comment(call):
    _check_body(call.body["body"])
    call.repository.edit(said := comment(call), call.body["body"])
    return said


@route(f"DELETE {_COMMENT}", "pull_requests write", 204)
def delete_comment(call):
    pull, said = _comment(call)
    call.repository.delete_comment(pull.number, said)


def _comment(call):
    every = ((pull, each) for pull in call.repository.pulls.values() for each in pull.line_comments)
    return found(next((pair for pair in every if pair[1]["id"] == int(call.parts["comment_id"])), None))


def answer(hub, token, operation, variables):
    if operation == "reviewThreads":
        pull = hub.repositories[f"{variables['owner']}/{variables['name']}".lower()].pulls[variables["number"]]
        threads, start = _threads(variables, pull), int(variables["after"] or 0)
        end = start + THREADS_A_PAGE
        page = {"nodes": threads[start:end], "pageInfo": {"hasNextPage": end < len(threads), "endCursor": str(end)}}
        return {"data": {"repository": {"pullRequest": {"reviewThreads": page}}}}
    full_name, number, first = variables["id"].removeprefix("PRRT_").split("#")
    repository = hub.repositories[full_name.lower()]
    if not token.may(repository, "contents", "write"):  # It is not the permission that one would expect.
        raise Failure("Resource not accessible by integration", "FORBIDDEN")
    repository.resolve(int(number), {"id": int(first)}, token.login if operation == "resolveReviewThread" else None)
    return {"data": {operation: {"clientMutationId": None}}}


def _threads(variables, pull):
    return [
        {
            "id": f"PRRT_{variables['owner']}/{variables['name']}#{pull.number}#{first['id']}",
            "isResolved": bool(by := pull.resolved.get(first["id"])),
            "resolvedBy": by and {"login": by},
            "comments": {"nodes": [{"fullDatabaseId": str(first["id"])}]},
        }
        for first in pull.line_comments
        if "in_reply_to_id" not in first
    ]
