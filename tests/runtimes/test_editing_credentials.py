"""Adding never replaces, an edit keeps a secret, and a kept secret stays with the host that it was given for."""

import pytest

from mustered.model.errors import Invalid, Refused, Unreachable
from mustered.store.state.records import CONNECTORS, PROVIDERS
from mustered.tracker.team.invitations import IDENTITY_PROVIDERS
from tests.support.connector import SECRET, hosting_service
from tests.support.records import stored
from tests.support.services import KEY

URL = "https://llm.example/v1"


def test_a_provider_is_not_replaced_by_adding_another(ws):
    ws.do("add_provider", name="llm", kind="openai", key=KEY)
    before = stored(ws, PROVIDERS, "llm")
    refusal = ws.cli("provider", "add", "LLM", "--kind", "xai", input="another-key-1", code=1).stderr
    assert ("mustered provider edit llm" in refusal, stored(ws, PROVIDERS, "llm")) == (True, before)


def test_a_blank_key_keeps_the_old_one_and_a_new_key_replaces_it(ws):
    ws.do("add_provider", name="llm", kind="openai", url=URL, key=KEY)
    ws.cli("provider", "edit", "llm", "--url", "https://LLM.example:443/v2", input="\n")
    provider, key = stored(ws, PROVIDERS, "llm")
    assert (provider.url, key) == ("https://LLM.example:443/v2", KEY)
    ws.cli("provider", "edit", "llm", "--kind", "xai", "--url", "none", input="another-key-1")
    provider, key = stored(ws, PROVIDERS, "llm")
    assert (provider.kind, provider.url, key) == ("xai", None, "another-key-1")
    ws.cli("provider", "edit", "llm", "--kind", "openai-compatible", "--url", "http://gpu.example/v1", "--no-key")
    assert stored(ws, PROVIDERS, "llm")[1] is None


@pytest.mark.parametrize(
    "change",
    [
        {"kind": "anthropic"},
        {"url": ""},
        {"url": "https://other.example/v1"},
        {"url": "https://llm.example:8443/v1"},
        {"url": "http://llm.example/v1"},
    ],
)
def test_a_kept_key_goes_to_no_other_host_or_kind(ws, change):
    ws.do("add_provider", name="llm", kind="openai", url=URL, key=KEY)
    before = stored(ws, PROVIDERS, "llm")
    with pytest.raises((Refused, Invalid)):
        ws.do("update_provider", name="llm", **change)
    assert stored(ws, PROVIDERS, "llm") == before


def test_a_connector_moves_only_with_a_new_secret_and_keeps_its_choices(ws, stack):
    first, second = (stack.enter_context(hosting_service([])) + "/mcp" for _ in range(2))
    ws.do("add_connector", name="hosting", url=first, header="Authorization", secret=SECRET)
    ws.do("update_connector", name="hosting", enable=["dev"], ask=["deploy"], url=first, header="authorization")
    before = stored(ws, CONNECTORS, "hosting")
    assert (before[0].header, before[1]) == ("authorization", SECRET)
    with pytest.raises(Refused, match="another host"):
        ws.do("update_connector", name="hosting", url=second)
    with pytest.raises(Unreachable, match="HTTP 401"):
        ws.do("update_connector", name="hosting", url=second, secret="Bearer a-wrong-one")
    with pytest.raises(Unreachable, match="HTTP 401"):
        ws.do("update_connector", name="hosting", header="none")
    assert stored(ws, CONNECTORS, "hosting") == before
    ws.cli("connector", "edit", "hosting", "--url", second, input=SECRET)
    moved = ws.do("get_connector", name="hosting")
    assert (moved["url"], moved["enabled_for"], moved["tools"][-1]["mode"]) == (second, ["dev"], "ask")
    ws.cli("connector", "edit", "hosting", "--oauth")
    assert stored(ws, CONNECTORS, "hosting")[1] is None


def test_a_sign_in_provider_is_edited_and_never_replaced(led, hosted):
    api, route = hosted.http("ana"), "/api/identity-providers/corp"
    first = {"client_id": "a", "client_secret": "first-secret-1", "issuer": "https://id.example"}
    assert api.put(route, json=first).is_success
    assert "already" in api.put(route, json=first | {"issuer": "https://other.example"}).text
    assert "another host" in api.patch(route, json={"issuer": "https://other.example", "client_secret": ""}).text
    led.cli("sso", "edit", "corp", "--client-id", "b", input="\n")
    provider, secret = stored(led, IDENTITY_PROVIDERS, "corp")
    assert (provider.issuer, provider.client_id, secret) == ("https://id.example", "b", "first-secret-1")
