"""The stand-in's routes for issues. As on GitHub, they also give pull requests."""

from tests.support.github.routes import route
from tests.support.github.world import user

LIST = "GET /repos/{owner}/{repo}/issues"
_ISSUE = "/repos/{owner}/{repo}/issues/{issue_number}"


def _issue(each):
    subs, blockers = len(each.sub_issues), len(each.blocked_by)
    hub, parent = each.repository.hub, each.parent
    return {
        "number": each.number,
        "html_url": each.url,
        "title": each.title,
        "body": each.body,
        "state": each.state,
        "user": each.author and user(each.author),
        "author_association": each.repository.association(each.author),
        "labels": [{"name": name} for name in each.labels],
        "assignees": list(map(user, each.assignees)),
        "milestone": each.milestone,
        "comments": len(each.comments),
        "created_at": each.created,
        "updated_at": each.updated,
        "closed_at": each.events[-1]["created_at"] if each.state == "closed" else None,
        "parent_issue_url": parent and f"{hub.url}/api/v3/repos/{parent.repository.full_name}/issues/{parent.number}",
        "sub_issues_summary": {"total": subs},
        "issue_dependencies_summary": {"blocked_by": blockers, "total_blocked_by": blockers},
    }


def _pull(repository, pull):
    url = f"{repository.hub.url}/{repository.full_name}/pull/{pull.number}"
    shared = {"number": pull.number, "title": pull.title, "state": pull.state, "html_url": url}
    return shared | {"created_at": pull.updated, "updated_at": pull.updated, "pull_request": {"html_url": url}}


@route(LIST, "issues read", paged="")
def issues(call):
    repository, query = call.repository, call.query
    both = [*map(_issue, repository.issues.values()), *(_pull(repository, p) for p in repository.pulls.values())]
    listed = [
        each
        for each in both
        if query.get("state", "open") in ("all", each["state"]) and each["updated_at"] >= query.get("since", "")
    ]
    order = f"{query.get('sort', 'created')}_at"
    return sorted(listed, key=lambda each: each[order], reverse=query.get("direction") != "asc")


@route(f"GET {_ISSUE}", "issues read")
def issue(call):
    pull = call.repository.pulls.get(int(call.parts["issue_number"]))
    return _pull(call.repository, pull) if pull else _issue(call.issue)


@route(f"PATCH {_ISSUE}", "issues write")
def turn(call):
    assert call.body.keys() <= {"state", "state_reason"}
    call.issue.turn(call.body["state"], call.token.login)
    return issue(call)


@route(f"GET {_ISSUE}/events", "issues read", paged="")
def events(call):
    return (call.repository.pulls.get(int(call.parts["issue_number"])) or call.issue).events


@route(f"GET {_ISSUE}/sub_issues", "issues read", paged="")
def sub_issues(call):
    return list(map(_issue, call.issue.sub_issues))


@route(f"GET {_ISSUE}/dependencies/blocked_by", "issues read", paged="")
def blockers(call):
    return list(map(_issue, call.issue.blocked_by))


@route("GET /repos/{owner}/{repo}/issues/comments", "issues read", paged="")
def comments(call):
    return sorted((said for each in call.repository.issues.values() for said in each.comments), key=lambda c: c["id"])
