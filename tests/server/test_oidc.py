"""Single sign-on against a real provider."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest

from mustered.store.disk.locks import locked
from tests.support import oidc
from tests.support.browsers import browser, signed_in, signed_in_as, who
from tests.support.clone import Clone
from tests.support.served import Served

SECRET = "the-client-secret"


@pytest.fixture(scope="module")
def provider():
    with oidc.provider() as running:
        yield running


@pytest.fixture(scope="module")
def server(module_home, provider):
    with Served(Clone.init(module_home / "ws"), "--organizations", module_home / "made") as served:
        add_provider(served.ws, "corp", provider.url)
        yield served


@pytest.fixture(autouse=True)
def home(module_home):
    """The server's, which holds the key to the stored secrets."""
    return module_home


@pytest.fixture
def arrive(server, provider):
    def arrive(subject, client=None, start="/sso/corp", **claims):
        provider.knows(subject, **{"email": f"{subject}@example.com", "email_verified": True, **claims})
        client = client or browser(server)
        return client, client.get(provider.consent(client, start, sub=subject))

    return arrive


def add_provider(ws, name, issuer):
    return ws.cli("sso", "add", name, "--client-id", "board", "--issuer", issuer, input=f"{SECRET}\n")


def invite(server, handle, **arguments):
    server.ws.add(handle)
    return server.ws.do("invite_member", handle=handle, **arguments)["url"]


def test_an_invited_person_with_a_verified_address_gets_in_and_stays_known_by_their_account(server, arrive):
    link = invite(server, "bo")
    assert "/sso/corp" in browser(server).get(link).text
    client, response = arrive("bo", email="BO@Example.com")
    assert (response.status_code, response.headers["location"], who(client)) == (303, "/", "bo")
    assert browser(server).post(link).status_code == 401
    assert who(arrive("bo", email="renamed@example.com")[0]) == "bo"
    assert who(arrive("heir", email="bo@example.com")[0]) is None


@pytest.mark.parametrize(("handle", "verified"), [("no", False), ("text", "false"), ("silent", None)])
def test_an_unverified_address_does_not_get_in(server, provider, handle, verified):
    invite(server, handle)
    provider.knows(handle, email=f"{handle}@example.com", **({} if verified is None else {"email_verified": verified}))
    client = browser(server)
    response = client.get(provider.consent(client, "/sso/corp", sub=handle))
    assert (response.status_code, "not verified" in response.text, who(client)) == (401, True, None)


def test_nobody_gets_in_uninvited_not_even_by_an_address_in_a_members_file(server, arrive):
    for subject in ("stranger", "ana"):
        client, response = arrive(subject)
        assert (response.status_code, "no open invitation" in response.text, who(client)) == (401, True, None)


def test_an_expired_invitation_lets_nobody_in(server, arrive):
    server.ws.add("late")
    past = Clone(server.ws.path)
    past.wait(days=-8)
    past.do("invite_member", handle="late")
    assert who(arrive("late")[0]) is None


def test_after_joining_by_link_only_an_address_on_their_profile_gets_in(server, arrive):
    signed_in(server, invite(server, "cy"))
    signed_in(server, invite(server, "di", email="inviter@example.com"))
    assert (who(arrive("cy")[0]), who(arrive("inviter")[0])) == ("cy", None)


def test_a_removed_members_account_is_not_their_namesakes(server, arrive):
    invite(server, "ed")
    assert who(arrive("ed")[0]) == "ed"
    server.ws.do("remove_member", handle="ed"), server.ws.add("ed")
    assert arrive("ed")[1].status_code == 401


def test_an_answer_counts_once_in_the_browser_and_for_the_provider_that_asked(server, provider):
    invite(server, "flo"), add_provider(server.ws, "second", provider.url)
    provider.knows("flo", email="flo@example.com", email_verified=True)
    client = browser(server)
    back = provider.consent(client, "/sso/corp", sub="flo")
    assert browser(server).get(back).status_code == 401
    for wrong in (re.sub("state=", "state=x", back), back.partition("?")[0], back.replace("/corp/", "/second/")):
        assert client.get(wrong).status_code == 401
    assert [client.get(back).status_code, client.get(back).status_code] == [303, 401]


def test_the_request_uses_pkce_and_a_refusal_is_explained(server, provider):
    client = browser(server)
    asked = parse_qs(urlsplit(client.get("/sso/corp").headers["location"]).query)
    assert (asked["code_challenge_method"], asked["redirect_uri"]) == (["S256"], [f"{server.url}/sso/corp/callback"])
    refused = client.get(provider.consent(client, "/sso/corp", action="deny"))
    assert (refused.status_code, "access_denied" in refused.text) == (401, True)


def test_a_signed_in_person_links_an_account_only_from_their_profile(server, arrive):
    server.ws.add("gus")
    gus = signed_in_as(server, "gus")
    assert arrive("private", gus, "/sso/corp?link=guess")[1].status_code == 401
    start = re.search(r'href="(/sso/corp\?link=\w+)"', gus.get("/settings/profile").text)[1]
    assert arrive("private", gus, start, email_verified=False)[1].status_code == 303
    assert who(arrive("private")[0]) == "gus"


def test_each_organization_has_its_own_providers_and_accounts(server, provider, arrive, module_home):
    invite(server, "hal"), arrive("hal")
    server.http("ana").post("/api/organizations", json={"name": "Other"})
    assert browser(server).get("/o/other/sso/corp").status_code == 404
    other = Clone(next((module_home / "made").iterdir()))
    assert f"{server.url}/o/other/sso/corp/callback" in add_provider(other, "corp", provider.url).output
    assert arrive("hal", start="/o/other/sso/corp")[1].status_code == 401
    other.add("ivy"), other.do("invite_member", handle="ivy")
    ivy, response = arrive("ivy", start="/o/other/sso/corp")
    assert (response.headers["location"], who(ivy, "/o/other"), who(ivy)) == ("/o/other/", "ivy", None)


def test_a_wrong_issuer_is_a_clear_error(server, provider):
    add_provider(server.ws, "typo", f"{provider.url}/nothing")
    response = browser(server).get("/sso/typo")
    assert (response.status_code, "issuer URL" in response.text) == (502, True)


def test_providers_are_listed_and_removed_and_their_secret_is_never_shown(server):
    ws = server.ws
    ws.cli("sso", "add", "Google", "--client-id", "board", input=SECRET)
    assert "google\thttps://accounts.google.com\n" in ws.cli("sso", "list").stdout
    assert SECRET not in ws.cli("sso", "list", "--json").stdout + server.logged()
    ws.cli("sso", "remove", "google")
    assert "google" not in ws.cli("sso", "list").stdout
    plain = ws.cli("sso", "add", "x", "--client-id", "a", "--issuer", "http://id.example", input=SECRET, code=1)
    assert "https://" in plain.stderr
    assert "issuer" in ws.cli("sso", "add", "okta", "--client-id", "a", input=SECRET, code=1).stderr


def test_a_removed_members_file_brings_back_no_key_account_operator_or_connection(server, arrive):
    ws = server.ws
    invite(server, "rex"), ws.add("bot", agent=True), ws.do("add_operator", handle="rex")
    ws.do("connect_agent", handle="bot", runtime="mcp")
    ws.add("kit"), ws.do("create_key", handle="kit")
    page, api = arrive("rex")[0], server.http("rex")
    assert who(page) == who(api) == "rex"
    with locked(ws.workspace.private / "daemon.lock"):
        ws.git("rm", "-q", *(f"members/{handle}.md" for handle in ("rex", "kit", "bot")))
        ws.commit(), ws.git("revert", "--no-edit", "HEAD")
    ws.tick()
    assert (who(page), who(api), who(arrive("rex")[0])) == (None, None, None)
    assert "rex" not in ws.do("list_operators")["items"]
    assert [agent["connection"] for agent in ws.do("list_agents")["items"] if agent["handle"] == "bot"] == [None]
    assert [server.http("ana").post(f"/api/members/{h}/invitation").status_code for h in ("rex", "kit")] == [403, 403]
