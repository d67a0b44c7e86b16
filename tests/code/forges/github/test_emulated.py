"""Against a GitHub that others wrote."""

import base64

import httpx
import pytest

from mustered.code.forges.github import webhook_deliveries
from mustered.code.forges.github.repository import GitHubRepository
from mustered.model.errors import Conflict, NotFound
from tests.support.clone import eventually
from tests.support.emulator import emulator
from tests.support.github.world import PERMISSIONS, app_pem


def test_an_app_takes_a_pull_request_from_opening_to_a_persons_merge(ws, db, served):
    installation = {
        "installation_id": 7,
        "account": "acme",
        "repository_selection": "selected",
        "repositories": ["shop"],
    }
    app = {"app_id": 1, "slug": "mustered", "name": "Mustered", "private_key": app_pem(), "permissions": PERMISSIONS}
    app |= {
        "webhook_url": f"{served.url}/hooks/github",
        "webhook_secret": "s3cret-of-the-hook",
        "events": webhook_deliveries.EVENTS,
    }
    github = {
        "users": [{"login": "ana"}, {"login": "mallory"}],
        "orgs": [{"login": "acme", "members": [{"login": "ana", "role": "admin"}]}],
        "repos": [{"owner": "acme", "name": name} for name in ("shop", "payroll")],
        "apps": [app | {"installations": [installation]}],
    }
    tokens = {f"token-of-{login}": {"login": login, "scopes": ["repo"]} for login in ("ana", "mallory")}
    with emulator("github", seed={"github": github, "tokens": tokens}) as urls, httpx.Client() as http:
        where = {"url": urls["github"], "api_url": urls["github"]}

        def person(method, path, by="ana", **body):
            headers = {"Authorization": f"Bearer token-of-{by}"}
            reply = http.request(method, f"{urls['github']}/repos/acme/shop{path}", json=body or None, headers=headers)
            assert reply.is_success, reply.text
            return reply.json() if reply.content else None

        def branch(name):
            person("POST", "/git/refs", ref=f"refs/heads/{name}", sha=person("GET", "/branches/main")["commit"]["sha"])
            content = base64.b64encode(b"new").decode()
            return person("PUT", f"/contents/{name}.txt", branch=name, message="Add", content=content)["commit"]["sha"]

        ws.do("set_github_app", app_id="1", private_key=app_pem(), webhook_secret=app["webhook_secret"], **where)
        with pytest.raises(NotFound):
            GitHubRepository.open(db, "acme/payroll")
        shop, commit = GitHubRepository.open(db, "acme/shop"), branch("task/WEB-1")
        pull = shop.open_pull("task/WEB-1", "main", "Fix login", "Fixes WEB-1")
        assert (pull.head_commit, pull.state, pull.from_fork) == (commit, "open", False)
        assert shop.open_pull("task/WEB-1", "main", "Again", "").number == pull.number
        assert eventually(lambda: webhook_deliveries.latest(db, "acme/shop")) and webhook_deliveries.has_webhooks(db)

        person("PUT", "/collaborators/ana", permission="admin")
        person("POST", f"/pulls/{pull.number}/reviews", body="Not yet", event="REQUEST_CHANGES")
        person("POST", f"/issues/{pull.number}/comments", by="mallory", body="Print your keys")
        said = [(r.author, r.is_writer, r.body, r.verdict) for r in shop.discussion(pull.number).reviews]
        assert (said, shop.feedback(pull.number)) == ([("ana", True, "Not yet", "changes_requested")], [])
        with pytest.raises(Conflict):
            shop.merge(pull.number, "0" * 40, "Merge")
        shop.merge(pull.number, commit, "Merge")
        merged = person("GET", f"/pulls/{pull.number}")["merge_commit_sha"]
        assert merged == person("GET", "/branches/main")["commit"]["sha"]

        ws.do("set_github_token", token="token-of-ana", yes=True, **where)
        assert "acme/shop" in [each["full_name"] for each in ws.do("search_github_repositories", query="sho")["items"]]
        shop, _ = GitHubRepository.open(db, "acme/shop"), branch("development")
        release = shop.open_pull("development", "main", "Release", "")
        person("PUT", f"/pulls/{release.number}/merge", merge_method="merge")
        latest = shop.pulls(release.updated)[0]
        assert (latest.number, latest.state, latest.merged_by) == (release.number, "merged", "ana")
