"""What the stand-in knows, and what a test does there as a person or as CI."""

import hashlib
import hmac
import itertools
import json
import secrets
import threading
import zlib
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache

import httpx
import pygit2
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from mustered.code.forges.github import webhook_deliveries
from mustered.model.times import stamp
from mustered.store.state import state as server_state
from tests.support.clone import git

APP_ID = 4242
BOT = "mustered-test[bot]"
PERMISSIONS = {
    **dict.fromkeys(("metadata", "checks", "statuses", "actions", "administration"), "read"),
    **dict.fromkeys(("contents", "pull_requests", "issues"), "write"),
}
_ids = itertools.count(1000)


class Refusal(Exception):
    def __init__(self, status, message, headers=None, errors=()):
        self.status, self.body, self.headers = status, {"message": message, "errors": errors}, headers or {}


@cache
def app_key():
    return rsa.generate_private_key(65537, 2048)


@cache
def app_pem():
    form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    return app_key().private_bytes(*form).decode()


def user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


@dataclass
class Installation:
    account: str
    permissions: dict
    only: list | None
    suspended: bool = False
    id: int = field(default_factory=_ids.__next__)

    def covers(self, repository):
        return repository.owner == self.account and (self.only is None or repository in self.only)


@dataclass
class Token:
    """A person's, or with `installation` the App's."""

    login: str
    installation: Installation | None = None
    permissions: dict | None = None
    only: list | None = None
    fine_grained: bool = False

    def sees(self, repository):
        if self.installation:
            return self.installation.covers(repository) and (self.only is None or repository in self.only)
        return self.login in repository.people or repository.is_public

    def may(self, repository, permission, level):
        if self.installation:
            return self.permissions.get(permission) in (level, "write")
        is_reader = repository.people.get(self.login, "read") == "read"
        return not (self.fine_grained and permission == "checks") and not (is_reader and level == "write")


@dataclass
class Pull:
    number: int
    head: str
    base: str
    title: str
    body: str
    author: str
    commit: str
    updated: str
    from_fork: bool = False
    state: str = "open"
    merged_by: str | None = None
    merge_commit: str | None = None
    reviews: list = field(default_factory=list)
    line_comments: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    events: list = field(default_factory=list)
    merged_at: str | None = None
    resolved: dict = field(default_factory=dict)
    """Who resolved each thread, by the id of its first comment."""


@dataclass(eq=False)
class Issue:
    repository: "Repository"
    number: int
    title: str
    body: str | None
    author: str | None
    created: str
    updated: str
    state: str = "open"
    labels: list = field(default_factory=list)
    assignees: list = field(default_factory=list)
    milestone: dict | None = None
    parent: "Issue | None" = None
    """An older Enterprise Server has only `sub_issues`."""
    sub_issues: list = field(default_factory=list)
    blocked_by: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    events: list = field(default_factory=list)

    @property
    def url(self):
        return f"{self.repository.hub.url}/{self.repository.full_name}/issues/{self.number}"

    def comment(self, by, body):
        self.updated = now = self.repository.hub.now()
        said = {"id": next(_ids), "user": user(by), "body": body, "created_at": now, "updated_at": now}
        about = {"issue_url": self.url, "author_association": self.repository.association(by)}
        self.comments.append(said | about)

    def turn(self, state, by="bo"):
        if state != self.state:
            self.state, self.updated = state, self.repository.hub.now()
            event = "closed" if state == "closed" else "reopened"
            self.events.append({"id": next(_ids), "actor": user(by), "event": event, "created_at": self.updated})


class Repository:
    def __init__(self, hub, full_name):
        self.hub, self.full_name, self.id = hub, full_name, next(_ids)
        self.owner, self.name = full_name.split("/")
        self.path, self.url = hub.folder / f"{full_name}.git", f"{hub.url}/{full_name}.git"
        self.people = {"ana": "admin", "bo": "write"}
        self.pulls, self.check_runs, self.statuses, self.annotations = {}, [], [], {}
        self.issues, self.is_public = {}, False
        self.protections, self.rulesets = {}, []
        """Classic protection by branch, and (branch, ruleset) pairs, both as GitHub's API gives them."""
        self.merge_methods, self.merges_refused = ("merge", "squash", "rebase"), None
        self.workflow_runs, self.renamed, self.default_branch = [], {}, "main"
        self.is_strict = False
        """The rule “Require branches to be up to date before merging”."""
        self.merge_queues = {}
        """By the branch that requires one."""
        self.deletes_heads = False
        """The setting “Automatically delete head branches”."""

    def head(self, branch):
        found = pygit2.Repository(self.path).references.get(f"refs/heads/{branch}")
        return found and str(found.target)

    def commit(self, branch, files, start="main"):
        """Someone's push. A new branch begins at `start`."""
        repo, parent = pygit2.Repository(self.path), self.head(branch) or self.head(start)
        tree = repo.TreeBuilder(*([repo[parent].tree] if parent else ()))
        for name, text in files.items():
            tree.insert(name, repo.create_blob(text.encode()), pygit2.enums.FileMode.BLOB)
        return self._advance(branch, "bo", f"Write {', '.join(files)}", tree.write(), [parent] if parent else [])

    def open_pull(self, head, base, title="A change", body="", by="bo", **more):
        number = self._next_number()
        self.pulls[number] = Pull(number, head, base, title, body, by, self.head(head), self.hub.now(), **more)
        return self.pulls[number]

    def open_issue(self, title, body=None, by="bo", **more):
        number, now = self._next_number(), self.hub.now()
        self.issues[number] = Issue(self, number, title, body, by, now, now, **more)
        return self.issues[number]

    def association(self, login):
        return "COLLABORATOR" if login in self.people else "NONE"

    def _next_number(self):
        return len(self.pulls) + len(self.issues) + 1

    def follow_branches(self):
        """As GitHub does after a push."""
        for pull in (pull for pull in self.pulls.values() if pull.state == "open"):
            head, base = self.head(pull.head), self.head(pull.base)
            if base is None:
                self._note(pull, "base_ref_deleted")
            if head is None or base is None:
                self.close(pull.number)
            elif self.holds(base, head):
                self._mark_merged(pull, "ana", base)
            elif head != pull.commit:
                pull.commit, pull.updated = head, self.hub.now()

    def holds(self, base, commit):
        return base == commit or pygit2.Repository(self.path).descendant_of(base, commit)

    def is_behind(self, pull):
        return self.is_strict and pull.state == "open" and not self.holds(pull.commit, self.head(pull.base))

    def merged_tree(self, pull):
        repo = pygit2.Repository(self.path)
        index = repo.merge_commits(self.head(pull.base), pull.commit)
        return None if index.conflicts else index.write_tree(repo)

    def merge(self, number, by, title=None, method=None):
        """Without `method`, by the first that the repository allows."""
        with self.hub.lock:
            self.follow_branches()
            pull, method = self.pulls[number], method or self.merge_methods[0]
            if pull.state != "open" or (tree := self.merged_tree(pull)) is None:
                raise Refusal(405, "Pull Request is not mergeable")
            if method == "rebase":
                self._mark_merged(pull, by, self._rebase(pull, by))
            else:
                parents = [self.head(pull.base), *([pull.commit] if method == "merge" else ())]
                message = f"{title or f'Merge pull request #{number} from {self.owner}/{pull.head}'}\n\n{pull.title}"
                self._mark_merged(pull, by, self._advance(pull.base, by, message, tree, parents))
            if self.deletes_heads and pull.head not in (self.default_branch, *self.protections):
                self.delete_head(number)
            return pull.merge_commit

    def _rebase(self, pull, by):
        """Each commit is made anew, and merge commits are left out."""
        repo, tip = pygit2.Repository(self.path), self.head(pull.base)
        commits = repo.walk(pull.commit, pygit2.enums.SortMode.TOPOLOGICAL | pygit2.enums.SortMode.REVERSE)
        commits.hide(tip)
        for commit in (commit for commit in commits if len(commit.parents) == 1):
            index = repo.merge_trees(commit.parents[0].tree, repo[tip].tree, commit.tree)
            if index.conflicts:
                raise Refusal(405, "This branch can't be rebased")
            committer = pygit2.Signature(by, "noreply@example.com")
            tip = repo.create_commit(None, commit.author, committer, commit.message, index.write_tree(repo), [tip])
        repo.references.create(f"refs/heads/{pull.base}", tip, force=True)
        return str(tip)

    def delete_head(self, number):
        """After a merge. The open pull requests into that branch go on into the merged one's base."""
        merged = self.pulls[number]
        pygit2.Repository(self.path).references.delete(f"refs/heads/{merged.head}")
        for pull in (pull for pull in self.pulls.values() if (pull.state, pull.base) == ("open", merged.head)):
            pull.base = merged.base
            self._note(pull, "automatic_base_change_succeeded")

    def rename(self, old, new):
        """The open pull requests into the branch follow it, and those from it close."""
        git(self.path, "branch", "-m", old, new)
        self.renamed[old], self.default_branch = new, new if old == self.default_branch else self.default_branch
        for pull in (pull for pull in self.pulls.values() if (pull.state, pull.base) == ("open", old)):
            pull.base, pull.updated = new, self.hub.now()

    def close(self, number):
        self.pulls[number].state, self.pulls[number].updated = "closed", self.hub.now()

    def run_workflow(self, commit, workflow, conclusion, event="pull_request"):
        """Each run has a check suite of its own, and earlier runs stay listed."""
        run = {"id": next(_ids), "head_sha": commit, "name": workflow, "event": event, "run_attempt": 1}
        run |= {"workflow_id": zlib.crc32(workflow.encode()), "check_suite_id": next(_ids)}
        self.workflow_runs.append(run | {"run_started_at": self.hub.now()} | self._result(run, conclusion))
        return self.workflow_runs[-1]

    def add_check(self, commit, name, conclusion, summary=None, annotations=(), within=None):
        """A job `within` a workflow's run, or else in a new run of its own. A `conclusion` of None is still going."""
        within = within or self.run_workflow(commit, name, conclusion)
        run = {"id": next(_ids), "head_sha": commit, "name": name, "check_suite": {"id": within["check_suite_id"]}}
        run |= {"app": {"id": 15368, "slug": "github-actions"}, "started_at": within["run_started_at"]}
        run |= self._result(run, conclusion) | {"completed_at": conclusion and self.hub.now()}
        run["output"] = {"summary": summary, "annotations_count": len(annotations)}
        self.annotations[run["id"]] = list(annotations)
        # Only within one suite does GitHub list just the latest run of a name.
        others = (r for r in self.check_runs if (r["check_suite"], r["name"]) != (run["check_suite"], name))
        self.check_runs = [*others, run]

    def _result(self, run, conclusion):
        status = "completed" if conclusion else "in_progress"
        return {"conclusion": conclusion, "status": status, "html_url": f"{self.hub.url}/runs/{run['id']}"}

    def add_status(self, commit, context, state, description=None):
        self.statuses.append(
            (commit, {"id": next(_ids), "context": context, "state": state, "description": description})
        )

    def review(self, number, by, body, state="COMMENTED", commit=None):
        pull, said = self.pulls[number], self._said(number, by, body, "submitted_at")
        pull.reviews.append(said | {"state": state, "commit_id": commit or pull.commit})
        return pull.reviews[-1]

    def comment(self, number, by, body, path=None, line=None, review=None, side="RIGHT", start_line=None, **more):
        """On a line of the diff, on a whole file, or without `path` in the conversation."""
        pull = self.pulls[number]
        if not path:
            return pull.comments.append(self._said(number, by, body, "created_at"))
        review = review or self.review(number, by, "")  # A single comment gets a review without words.
        said = self._said(number, by, body, "created_at") | {"path": path, "side": side}
        said |= {"pull_request_review_id": review["id"]}
        said |= dict.fromkeys(("commit_id", "original_commit_id"), review["commit_id"])
        said |= {"line": line, "original_line": line, "subject_type": "line"} if line else {"subject_type": "file"}
        said |= {"start_line": start_line, "original_start_line": start_line, "start_side": start_line and side}
        pull.line_comments.append(said | more)
        return pull.line_comments[-1]

    def reply(self, number, by, body, first, review=None):
        place = {key: first.get(key) for key in ("path", "line", "side", "start_line", "original_commit_id")}
        return self.comment(number, by, body, review=review, in_reply_to_id=first["id"], **place)

    def edit(self, said, body):
        """GitHub does not promise that this, deleting or resolving counts as an update of the pull request."""
        said["body"] = body

    def delete_comment(self, number, said):
        """The first reply takes the place of a thread's first comment."""
        pull = self.pulls[number]
        pull.line_comments.remove(said)
        replies = [each for each in pull.line_comments if each.get("in_reply_to_id") == said["id"]]
        for each in replies:
            each["in_reply_to_id"] = replies[0]["id"]
        for each in replies[:1]:
            del each["in_reply_to_id"]
            pull.resolved[each["id"]] = pull.resolved.get(said["id"])

    def resolve(self, number, first, by):
        """None reopens it."""
        self.pulls[number].resolved[first["id"]] = by

    def _said(self, number, by, body, when):
        self.pulls[number].updated = now = self.hub.now()
        link = f"{self.hub.url}/{self.full_name}/pull/{number}#{(own := next(_ids))}"
        return {"id": own, "user": user(by), "body": body, "html_url": link, when: now}

    def _note(self, pull, event):
        pull.updated = self.hub.now()
        pull.events.append({"id": next(_ids), "event": event, "created_at": pull.updated})

    def _mark_merged(self, pull, by, commit):
        pull.merged_by, pull.merge_commit, pull.merged_at = by, commit, self.hub.now()
        pygit2.Repository(self.path).references.create(f"refs/pull/{pull.number}/head", pull.commit, force=True)
        self.close(pull.number)

    def _advance(self, branch, by, message, tree, parents):
        repo, person = pygit2.Repository(self.path), pygit2.Signature(by, f"{by}@example.com")
        commit = repo.create_commit(None, person, person, message, tree, parents)
        repo.references.create(f"refs/heads/{branch}", commit, force=True)
        return str(commit)


class Hub:
    """An Enterprise Server at `url`, with one App."""

    def __init__(self, folder):
        self.folder, self.url, self.lock = folder, None, threading.RLock()
        self.repositories, self.installations, self.tokens, self.codes = {}, [], {}, {}
        self.client_id, self.client_secret, self.webhook_secret = (
            "Iv1.test",
            secrets.token_hex(20),
            secrets.token_hex(20),
        )
        self.manifest = None
        self.browsing_as = "ana"
        """Who is signed in to GitHub in the browser."""
        self.token_lifetime = timedelta(hours=1)
        self.refusing = None
        """A Refusal that answers every call of the API."""
        self.refusing_once = {}
        """A Refusal for the next call of a route."""
        self.before_once, self.after_once = {}, {}
        """What happens just before the next call of a route, or between its work and its reply."""
        self.writes = []
        """When each change to a repository was asked for, by the monotonic clock."""
        self.calls, self.faults = [], []
        """Each call as (route, status), and whatever did not fit the description."""
        self._seconds = itertools.count()
        self._started = datetime.now(UTC)

    def now(self):
        """A second later each time, so that events have an order."""
        return stamp(self._started + timedelta(seconds=next(self._seconds)))

    def catch_up(self):
        """Its clock stands while a test sets up, which on a busy machine takes long."""
        self._started = datetime.now(UTC)

    def wait(self, **duration):
        self._started += timedelta(**duration)

    def repository(self, full_name, *, with_git=True):
        """An empty one, with `main` as its default branch."""
        self.repositories[full_name.lower()] = made = Repository(self, full_name)
        if with_git:
            git(self.folder, "init", "-q", "--bare", "--initial-branch=main", str(made.path))
        return made

    def install(self, account, only=None, **permissions):
        self.installations.append(made := Installation(account, PERMISSIONS | permissions, only))
        return made

    def issue(self, prefix, token):
        self.tokens[secret := f"{prefix}_{secrets.token_hex(18)}"] = token
        return secret

    def personal_token(self, login, **options):
        return self.issue("ghp", Token(login, **options))

    def connect(self, ws, account="acme"):
        """Gives a workspace the App, installed on `account`."""
        if not any(each.account == account for each in self.installations):
            self.install(account)
        given = {"client_secret": self.client_secret, "webhook_secret": self.webhook_secret}
        ws.do("set_github_app", app_id=str(APP_ID), private_key=app_pem(), url=self.url, **given)
        if len(self.installations) > 1:
            ws.do("link_github_installation", account=account)

    def deliver(self, server_url, repository, event="push", secret=None):
        signature, body = self._signed(repository, secret)
        headers = {"X-GitHub-Event": event, "X-Hub-Signature-256": signature}
        return httpx.post(f"{server_url}/hooks/github", content=body, headers=headers)

    def hand_in(self, ws, repository, event):
        """The same for a workspace that has no server."""
        with closing(server_state.connect(ws.workspace)) as db:
            webhook_deliveries.receive(db, event, *self._signed(repository))

    def _signed(self, repository, secret=None):
        installation = next(each for each in self.installations if each.covers(repository))
        payload = {"repository": {"full_name": repository.full_name}, "installation": {"id": installation.id}}
        body = json.dumps(payload).encode()
        return f"sha256={hmac.new((secret or self.webhook_secret).encode(), body, hashlib.sha256).hexdigest()}", body
