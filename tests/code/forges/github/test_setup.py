import hashlib
import hmac
import html
import json
import re
from contextlib import closing
from datetime import timedelta
from urllib.parse import urlencode

import pytest

from mustered.code.forges.github import handshakes, service, tokens, webhook_deliveries
from mustered.code.forges.github.repository import GitHubRepository
from mustered.model.errors import Forbidden, Invalid, NotFound, Refused
from mustered.model.times import system_clock
from mustered.store.disk.sqlite import set_meta
from mustered.store.session import Caller, Session
from mustered.store.state import state
from mustered.tracker.team.keys import SERVER_URL
from tests.support.browsers import csrf_in, signed_in, signed_in_as
from tests.support.clone import Clone
from tests.support.github.world import APP_ID, app_pem
from tests.support.served import Served


def faults(ws):
    return [f["text"] for f in ws.do("doctor")["items"] if f["level"] == "fault" and "GitHub" in f["topic"]]


def test_an_app_is_entered_searched_checked_and_forgotten_at_the_terminal(hub, shop, ws, db, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", hub.personal_token("ana"))
    assert "not connected" in ws.cli("github", "repos", code=1).stderr
    for n in range(100):
        hub.repository(f"acme/a-shop-{n}", with_git=False)
    hub.repository("bo/notes", with_git=False)
    acme, _ = hub.install("acme"), hub.install("bo", workflows="write")
    (key := tmp_path / "app.pem").write_bytes(b"\xef\xbb\xbf" + app_pem().replace("\n", "\r\n").encode())
    assert "does not accept the credential" in ws.cli("github", "app", "1", str(key), "--url", hub.url, code=1).stderr
    with pytest.raises(Invalid, match="not an App's private key"):
        ws.do("set_github_app", app_id="1", private_key=app_pem()[:500], url=hub.url)

    assert "link an account" in ws.cli("github", "app", str(APP_ID), str(key), "--url", hub.url).stderr
    assert not service.is_connected(db)
    assert "not installed on nobody" in ws.cli("github", "link", "nobody", code=1).stderr
    ws.cli("github", "link", "ACME"), ws.cli("github", "link", "@bo")
    assert service.is_connected(db)
    assert "Installed on bo. It can change workflows" in ws.cli("github", "status").stdout
    found = ws.json("github", "repos", "Shop")
    assert (found["total"], len(found["items"]), found["items"][0]["clone_url"]) == (101, 50, shop.url)
    hub.calls.clear()
    assert ws.cli("github", "repos", f"{hub.url}/bo/notes.git").stdout.startswith("bo/notes\tmain\t")
    assert hub.calls == []

    line = app_pem().split("\n")[5]
    assert not [f for f in ws.workspace.private.rglob("*") if f.is_file() and line.encode() in f.read_bytes()]
    assert "stored secret of a GitHub connection" in ws.cli("new", "Oops", "-b", line, code=1).stderr
    ws.new("Rotate the key", description="It starts with -----BEGIN RSA PRIVATE KEY-----")

    ws.do("set_github_app", app_id=hub.client_id, private_key=app_pem().replace("\n", "\\n"), url=hub.url)
    assert faults(ws) == []
    acme.permissions["contents"] = "read"
    hub.installations.pop()
    assert faults(ws) == ["on acme, the App may not write contents", "the App was removed from bo"]
    assert ws.do("search_github_repositories", query="notes")["items"] == []
    ws.cli("github", "unlink", "acme")
    with pytest.raises(NotFound):
        GitHubRepository.open(db, "acme/shop")

    token = hub.personal_token("bo")
    assert "forgets its key" in ws.cli("github", "token", "--url", hub.url, input=token, code=1).stderr
    assert "as bo" in ws.cli("github", "token", "--url", hub.url, "--yes", input=f"{token}\r\n").stderr
    shop.people["bo"] = "read"
    assert ws.json("github", "repos", "shop", "acme")["total"] == 100
    ws.add("cy", role="owner")
    with pytest.raises(Forbidden, match="only operators"):
        ws.do("disconnect_github", by="cy")
    ws.cli("github", "disconnect")
    assert db.execute("SELECT count(*) FROM records WHERE secret NOT NULL").fetchone()[0] == 0


def test_a_manifest_asks_for_a_webhook_only_at_a_public_address_and_for_workflows_only_if_wanted(ws, db):
    def registration(url, **options):
        set_meta(db, SERVER_URL, url)
        link = ws.do("create_github_app", **options)["url"]
        return Session.run(ws.workspace, Caller(), lambda s: handshakes.registration(s, link.partition("state=")[2]))

    local, public = (
        registration("http://127.0.0.1:4870"),
        registration("https://b.example", owner="acme", workflows=True),
    )
    assert not {"hook_attributes", "default_events"} & local.manifest.keys()
    assert "workflows" not in local.manifest["default_permissions"]
    assert public.manifest["hook_attributes"] == {"url": "https://b.example/hooks/github"}
    assert public.manifest["default_permissions"]["workflows"] == "write"
    assert public.address.startswith("https://github.com/organizations/acme/settings/apps/new?state=")
    ws.wait(hours=2)
    with pytest.raises(Forbidden, match="expired"):
        Session.run(ws.workspace, Caller(), lambda s: handshakes.created(s, public.address.partition("state=")[2], ""))


def test_a_repositorys_own_webhook_is_read_as_github_sends_it_by_default(hub, ws, db, monkeypatch):
    ws.do("set_github_token", token=hub.personal_token("ana"), url=hub.url)
    body = urlencode({"payload": json.dumps({"repository": {"full_name": "Acme/Shop"}})}).encode()

    def deliver(secret, body=body):
        webhook_deliveries.receive(
            db, "push", f"sha256={hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()}", body
        )

    with pytest.raises(Forbidden):
        deliver("")
    set_meta(db, SERVER_URL, "https://b.example")
    secret = re.search(r"Secret: (\w+)", ws.cli("github", "webhook").stdout)[1]
    with pytest.raises(Invalid):
        deliver(secret, b"[]")
    deliver(secret)
    assert [webhook_deliveries.has_webhooks(db, name) for name in ("acme/shop", "acme/other", None)] == [
        True,
        False,
        False,
    ]
    monkeypatch.setattr(webhook_deliveries, "system_clock", lambda: system_clock() + timedelta(days=2))
    assert not webhook_deliveries.has_webhooks(db, "acme/shop")


def test_another_organization_gets_only_the_repositories_that_a_person_proves_to_administer(
    hub, shop, ws, db, tmp_path
):
    blog = hub.repository("acme/blog", with_git=False)
    blog.people, shop.people["cy"] = {"bo": "admin"}, "read"
    hub.install("acme")
    with Served(ws, "--organizations", "../made") as server:
        ana = signed_in(server, server.signin)
        leaving = ana.get(ana.post("/api/github/app", json={"url": hub.url}).json()["url"])
        address, manifest = (
            html.unescape(re.search(p, leaving.text)[1]) for p in (r'action="(.+?)"', r"value='(.+?)'")
        )
        back = ana.post(address, data={"manifest": manifest}).headers["location"]
        ws.add("bo", role="owner"), ws.do("add_operator", handle="bo")
        assert "someone else" in signed_in_as(server, "bo").get(back).text
        assert ana.get(back, follow_redirects=True).url.path == "/settings/github"
        assert ana.get(back).status_code == 403
        assert GitHubRepository.open(db, "acme/shop").default_branch == "main"

        signed_in(server, ana.post("/api/organizations", json={"name": "Beta", "board": "web"}).json()["url"], ana)
        first_csrf, beta = csrf_in(ana.get("/")), Clone(next((tmp_path / "made").glob("beta-*")))
        with closing(state.connect(beta.workspace)) as betas:
            assert beta.do("get_github")["borrowed"] and not service.is_connected(betas)

            def prove(login, link):
                hub.browsing_as = login
                return ana.get(link, follow_redirects=True)

            def linking():
                return ana.put("/o/beta/api/github/installations/acme").json()["url"]

            # A stranger, someone who may only read, and an installation's id alone.
            for login, link in (
                ("mallory", linking()),
                ("cy", linking()),
                ("cy", beta.do("install_github_app")["url"]),
            ):
                assert "administer no repository" in prove(login, link).text
            assert (
                "did not confirm"
                in ana.get(f"/github/authorized?code=x&{linking().partition('&')[2]}", follow_redirects=True).text
            )
            ana.get(f"/o/beta/github/installed?installation_id={hub.installations[0].id}")
            assert not service.is_connected(betas)

            assert prove("bo", linking()).url.path == "/o/beta/settings/github"
            assert [r["full_name"] for r in beta.do("search_github_repositories")["items"]] == ["acme/blog"]
            assert GitHubRepository.open(betas, "acme/blog").full_name == "acme/blog"
            with pytest.raises(NotFound, match="do not cover"):
                GitHubRepository.open(betas, "acme/shop")
            hub.repositories["acme/blog"].people["bo"] = "write"
            tokens.retire(betas, "acme/blog")  # As when its hour is over.
            with pytest.raises(Refused, match="no longer administers acme/blog"):
                GitHubRepository.open(betas, "acme/blog")
            hub.repositories["acme/blog"].people["bo"] = "admin"
            assert not betas.execute("SELECT 1 FROM records WHERE kind = 'GitHub connection'").fetchall()

            ana.headers["X-CSRF-Token"] = first_csrf
            hub.webhook_secret = ana.post("/api/github/webhook").json()["secret"]
            assert hub.deliver(server.url, blog, secret="guessed").status_code == 403
            assert ana.post("/hooks/github", content=b" " * 5_000_000).status_code == 413
            assert not (webhook_deliveries.has_webhooks(db) or webhook_deliveries.latest(db, "acme/blog"))
            seen = []
            for repository in (blog, blog, shop):
                assert hub.deliver(server.url, repository).status_code == 202
                seen.append(webhook_deliveries.latest(betas, "Acme/Blog"))
            assert None is not seen[0] != seen[1] == seen[2]
            assert (
                webhook_deliveries.has_webhooks(betas)
                and webhook_deliveries.latest(db, "acme/shop")
                and not webhook_deliveries.latest(betas, "acme/shop")
            )

            # A new repository under the old name is not the one that was proved.
            hub.repository("acme/blog", with_git=False)
            with pytest.raises(NotFound):
                GitHubRepository.open(betas, "acme/blog")
            assert "other organizations" in ana.delete("/api/github").json()["error"]["message"]
            ana.delete("/api/github?yes")
            assert not service.is_connected(betas)
