"""The stand-in's REST API. Each route gives the fields that matter, and the description supplies the rest."""

from dataclasses import dataclass
from datetime import UTC, datetime

from mustered.model.times import stamp
from tests.support.github.world import APP_ID, BOT, Hub, Refusal, Repository, Token, app_pem, user

ROUTES = {}
_REPO = "/repos/{owner}/{repo}"
_PULL = _REPO + "/pulls/{pull_number}"


@dataclass
class Call:
    hub: Hub
    token: Token | None
    repository: Repository | None
    parts: dict
    query: dict
    body: dict | None

    @property
    def pull(self):
        return found(self.repository.pulls.get(int(self.parts.get("pull_number") or self.parts["issue_number"])))

    @property
    def issue(self):
        return found(self.repository.issues.get(int(self.parts["issue_number"])))

    @property
    def installation(self):
        return found(next((i for i in self.hub.installations if i.id == int(self.parts["installation_id"])), None))


def route(name, needs="metadata read", status=200, paged=None):
    """`needs` is a token's permission, or `app` or `nothing`. `paged` names the list in the reply, or is empty."""

    def register(function):
        ROUTES[name] = function, needs, status, paged
        return function

    return register


def found(thing):
    if thing is None:
        raise Refusal(404, "Not Found")
    return thing


def _app(hub):
    page = f"{hub.url}/github-apps/mustered-test"
    return {
        "id": APP_ID,
        "slug": "mustered-test",
        "name": "Mustered test",
        "client_id": hub.client_id,
        "html_url": page,
    }


def _installation(hub, each):
    return {
        "id": each.id,
        "account": user(each.account),
        "permissions": each.permissions,
        "html_url": f"{hub.url}/organizations/{each.account}/settings/installations/{each.id}",
        "suspended_at": hub.now() if each.suspended else None,
    }


def _repository(each, login=None):
    role = each.people.get(login)
    return {
        "id": each.id,
        "full_name": each.full_name,
        "private": not each.is_public,
        "default_branch": each.default_branch,
        "clone_url": each.url,
        "html_url": each.url.removesuffix(".git"),
        "permissions": {"admin": role == "admin", "push": role in ("admin", "write"), "pull": bool(role)},
    }


def _pull(repository, pull):
    home = {"id": repository.id}
    return {
        "number": pull.number,
        "html_url": f"{repository.hub.url}/{repository.full_name}/pull/{pull.number}",
        "title": pull.title,
        "body": pull.body or None,
        "state": pull.state,
        "user": user(pull.author),
        "head": {"ref": pull.head, "sha": pull.commit, "repo": {"id": 1} if pull.from_fork else home},
        "base": {"ref": pull.base, "repo": home},
        "updated_at": pull.updated,
        "merged_at": pull.merged_at,
        "merge_commit_sha": pull.merge_commit,
    }


def _whole_pull(repository, pull):
    mergeable = repository.merged_tree(pull) is not None if pull.state == "open" else None
    state = {"mergeable": mergeable, "mergeable_state": "behind" if repository.is_behind(pull) else "unknown"}
    return _pull(repository, pull) | {"merged_by": pull.merged_by and user(pull.merged_by)} | state


@route("POST /app-manifests/{code}/conversions", "nothing", 201)
def convert_manifest(call):
    found(call.hub.codes.pop(call.parts["code"], None))
    hooked = call.hub.webhook_secret if "hook_attributes" in call.hub.manifest else None
    return _app(call.hub) | {"pem": app_pem(), "client_secret": call.hub.client_secret, "webhook_secret": hooked}


@route("GET /app", "app")
def app(call):
    return _app(call.hub)


@route("GET /app/installations", "app", paged="")
def installations(call):
    return [_installation(call.hub, each) for each in call.hub.installations]


@route("GET /app/installations/{installation_id}", "app")
def installation(call):
    return _installation(call.hub, call.installation)


@route(f"GET {_REPO}/installation", "app")
def installation_of_repository(call):
    return _installation(call.hub, found(next((i for i in call.hub.installations if i.covers(call.repository)), None)))


@route("POST /app/installations/{installation_id}/access_tokens", "app", 201)
def mint(call):
    hub, own, asked = call.hub, call.installation, call.body.get("repositories") or call.body.get("repository_ids")
    permissions = call.body.get("permissions") or own.permissions
    if own.suspended:
        raise Refusal(403, "This installation has been suspended")
    if any(own.permissions.get(name) not in (level, "write") for name, level in permissions.items()):
        raise Refusal(422, "The permissions requested are not granted to this installation.")
    names = [str(each).lower() for each in asked or ()]
    only = [r for r in hub.repositories.values() if own.covers(r) and (r.name.lower() in names or str(r.id) in names)]
    if len(only) != len(names):
        raise Refusal(422, "There is at least one repository that does not exist or is not accessible.")
    token = hub.issue("ghs", Token(BOT, own, permissions, only or None))
    return {"token": token, "expires_at": stamp(datetime.now(UTC) + hub.token_lifetime), "permissions": permissions}


@route("GET /user")
def whoami(call):
    return {"login": call.token.login, "two_factor_authentication": True}


@route("GET /user/repos", paged="")
@route("GET /installation/repositories", paged="repositories")
def repositories(call):
    return [_repository(r, call.token.login) for r in call.hub.repositories.values() if call.token.sees(r)]


@route("GET /user/installations", paged="installations")
def installations_of_person(call):
    seen = [r for r in call.hub.repositories.values() if call.token.sees(r)]
    return [_installation(call.hub, each) for each in call.hub.installations if any(map(each.covers, seen))]


@route("GET /user/installations/{installation_id}/repositories", paged="repositories")
def repositories_of_person(call):
    return [r for r in repositories(call) if call.installation.covers(call.hub.repositories[r["full_name"].lower()])]


@route(f"GET {_REPO}")
def repository(call):
    repo, methods = call.repository, call.repository.merge_methods
    settings = {f"allow_{method}_merge": method in methods for method in ("squash", "rebase")}
    settings |= {"allow_merge_commit": "merge" in methods, "delete_branch_on_merge": repo.deletes_heads}
    is_shown = call.token and call.token.may(repo, "contents", "write")
    return _repository(repo, call.token and call.token.login) | (settings if is_shown else {})


@route(f"GET {_REPO}/collaborators/{{username}}/permission")
def permission(call):
    if call.token is None:
        raise Refusal(401, "Requires authentication")
    return {"permission": call.repository.people.get(call.parts["username"], "none")}


@route(f"GET {_REPO}/collaborators", paged="")
def collaborators(call):
    if not (call.token and (call.token.installation or call.token.may(call.repository, "metadata", "write"))):
        raise Refusal(403, "Must have push access to view repository collaborators.")
    return [
        user(who) | {"permissions": _repository(call.repository, who)["permissions"]} for who in call.repository.people
    ]


@route(f"GET {_REPO}/branches/{{branch}}", "contents read")
def branch(call):
    name = call.parts["branch"]
    name = name if call.repository.head(name) else call.repository.renamed.get(name, name)  # By a redirect.
    commit = {"sha": found(call.repository.head(name))}
    return {"name": name, "commit": commit, "protected": name in call.repository.protections or bool(rules(call))}


@route(f"GET {_REPO}/branches/{{branch}}/protection", "administration read")
def protection(call):
    return found(call.repository.protections.get(call.parts["branch"]))


@route(f"GET {_REPO}/rules/branches/{{branch}}", paged="")
def rules(call):
    applying = [(n, each) for n, (name, each) in enumerate(call.repository.rulesets) if name == call.parts["branch"]]
    return [rule | {"ruleset_id": n} for n, each in applying for rule in each["rules"]]


@route(f"GET {_REPO}/rulesets/{{ruleset_id}}")
def ruleset(call):
    return call.repository.rulesets[int(call.parts["ruleset_id"])][1]


@route(f"GET {_REPO}/pulls", "pull_requests read", paged="")
def pulls(call):
    owner, query = call.repository.owner, call.query
    listed = [
        pull
        for pull in call.repository.pulls.values()
        if query.get("state", "open") in ("all", pull.state)
        and query.get("head") in (None, f"{pull.author if pull.from_fork else owner}:{pull.head}")
        and query.get("base") in (None, pull.base)
    ]
    listed.sort(key=lambda pull: pull.updated if query.get("sort") == "updated" else pull.number)
    is_descending = query.get("direction", "asc" if "sort" in query else "desc") == "desc"
    return [_pull(call.repository, pull) for pull in (listed[::-1] if is_descending else listed)]


@route(f"POST {_REPO}/pulls", "pull_requests write", 201)
def open_pull(call):
    repo, head, base = call.repository, call.body["head"], call.body["base"]

    def invalid(**error):
        return Refusal(422, "Validation Failed", errors=[{"resource": "PullRequest", "code": "custom", **error}])

    for side in (side for side in ("base", "head") if not repo.head(call.body[side])):
        raise invalid(field=side, code="invalid")
    if any((p.head, p.base, p.state, p.from_fork) == (head, base, "open", False) for p in repo.pulls.values()):
        raise invalid(message=f"A pull request already exists for {repo.owner}:{head}.")
    if repo.holds(repo.head(base), repo.head(head)):
        raise invalid(message=f"No commits between {base} and {head}")
    return _whole_pull(repo, repo.open_pull(by=call.token.login, **call.body))


@route(f"GET {_PULL}", "pull_requests read")
def pull(call):
    return _whole_pull(call.repository, call.pull)


@route(f"PATCH {_PULL}", "pull_requests write")
def update_pull(call):
    base, state = call.body.get("base", call.pull.base), call.body.get("state", call.pull.state)
    if "base" in call.body and call.pull.state != "open":
        raise Refusal(422, "Cannot change the base branch of a closed pull request.")
    if state == "open" and not (call.repository.head(base) and call.repository.head(call.pull.head)):
        raise Refusal(422, "Validation Failed")
    call.pull.base, call.pull.state, call.pull.updated = base, state, call.hub.now()
    call.pull.body = call.body.get("body", call.pull.body)
    return pull(call)


@route(f"PUT {_PULL}/merge", "contents write")
def merge(call):
    repo, method = call.repository, call.body.get("merge_method", "merge")
    if call.body.get("sha") not in (None, call.pull.commit):
        raise Refusal(409, "Head branch was modified. Review and try the merge again.")
    if method not in repo.merge_methods:
        kind = "Merge commits" if method == "merge" else f"{method.title()} merges"
        raise Refusal(405, f"{kind} are not allowed on this repository.")
    if call.pull.base in repo.merge_queues and repo.people.get(call.token.login) != "admin":
        raise Refusal(405, "Changes must be made through the merge queue")
    if repo.is_behind(call.pull):
        raise Refusal(405, 'Required status check "ci" is expected.')
    if repo.merges_refused:
        raise Refusal(405, repo.merges_refused)
    return {
        "sha": repo.merge(call.pull.number, call.token.login, call.body.get("commit_title"), method),
        "merged": True,
    }


@route(f"GET {_REPO}/issues/{{issue_number}}/comments", "pull_requests read", paged="")
def comments(call):
    return (call.repository.issues.get(int(call.parts["issue_number"])) or call.pull).comments


@route(f"GET {_REPO}/commits/{{ref}}/check-runs", "checks read", paged="check_runs")
def check_runs(call):
    return [run for run in call.repository.check_runs if run["head_sha"] == call.parts["ref"]]


@route(f"GET {_REPO}/check-runs/{{check_run_id}}/annotations", "checks read", paged="")
def annotations(call):
    return call.repository.annotations[int(call.parts["check_run_id"])]


@route(f"GET {_REPO}/actions/runs", "actions read", paged="workflow_runs")
def workflow_runs(call):
    return [run for run in call.repository.workflow_runs[::-1] if run["head_sha"] == call.query["head_sha"]]


@route(f"GET {_REPO}/commits/{{ref}}/status", "statuses read", paged="statuses")
def statuses(call):
    return list(
        {each["context"]: each for commit, each in call.repository.statuses if commit == call.parts["ref"]}.values()
    )
