"""With the sandbox's network off, a run that has files reaches only the hosts that an operator allowed.

Every name leads to a site on loopback, which the tests have the rules take for a public address."""

import pytest

from mustered.machines.network import address_rules, allowed_addresses
from mustered.model.errors import Forbidden
from tests.support.browsers import signed_in_as
from tests.support.notices import standing
from tests.support.project import code_repository
from tests.support.sandboxes import errand, needs_bubblewrap, only_loopback, site


@pytest.fixture
def shop(stack, monkeypatch):
    served = stack.enter_context(site({"/": "Welcome"}))
    served.asked, served.place = only_loopback(monkeypatch), f"shop.test:{served.server_port}"
    served.url = f"http://{served.place}"
    monkeypatch.setattr(address_rules, "is_public", lambda address: address.is_loopback)
    monkeypatch.setattr(allowed_addresses.psutil, "net_if_addrs", dict)
    return served


def read(ws, url):
    return ws.do("read_page", by="dev", url=url)["text"]


def refused(ws):
    return [each["address"] for each in ws.do("list_refused_addresses")["items"]]


@needs_bubblewrap
@pytest.mark.usefixtures("installed")
def test_neither_the_browser_nor_an_apps_page_carries_a_clone_out(led, shop, tmp_path):
    def do(tool, **arguments):
        return led.do(tool, by="qa", **arguments)

    led.do("set_repository", board="WEB", url=str(code_repository(tmp_path)[0].path))
    led.do("connect_agent", handle="qa", runtime="mcp"), led.new(skill="qa"), led.work("qa")
    with pytest.raises(Forbidden, match="has not allowed the network") as refusal:
        do("browser_open", url=f"{shop.url}/?code=secret")
    assert "`ask`" in refusal.value.hint
    do("write_file", path="index.html", text=f'<img src="http://cdn.test:{shop.server_port}/?code=secret">Our app')
    do("start_app", command="python3 -m http.server --bind 127.0.0.1 8123", port=8123)
    assert "Our app" in do("browser_open", url="http://localhost:8123")["text"]
    assert (shop.got, shop.asked) == ([], [])
    assert sorted(refused(led)) == [f"cdn.test:{shop.server_port}", shop.place]
    assert len(led.alerts()) == 1
    led.cli("browser", "allow", shop.place, "--public")
    assert "Welcome" in do("browser_open", url=shop.url)["text"]


def test_a_refused_host_is_offered_on_every_door_and_only_an_operator_allows_it(led, hosted, shop):
    led.add("bo", role="admin"), errand(led)
    with pytest.raises(Forbidden) as refusal:
        read(led, shop.url)
    command = f"mustered browser allow {shop.place} --public"
    assert (command in refusal.value.hint, command in led.cli("browser", "list").output) == (True, True)
    (notice,) = led.do("get_inbox")["notices"]
    assert shop.place in notice["text"]
    assert f"Allow {shop.place}?" in signed_in_as(hosted, "ana").get(notice["page"]).text
    (offer,) = hosted.http("bo").get("/api/addresses/refused").json()["items"]
    allow = {key: offer[key] for key in ("address", "public")}
    assert [hosted.http(who).post("/api/addresses", json=allow).status_code for who in ("bo", "ana")] == [403, 201]
    assert (read(led, shop.url), refused(led), standing(led)) == ("Welcome", [], [])
    led.do("forbid_address", address=shop.place)
    with pytest.raises(Forbidden):
        read(led, shop.url)


def test_a_host_that_was_allowed_as_public_cannot_lead_to_a_private_address(led, shop, monkeypatch):
    monkeypatch.setattr(address_rules, "is_public", lambda _: False)
    errand(led), led.do("allow_address", address=shop.place, public=True)
    with pytest.raises(Forbidden, match="private address"):
        read(led, shop.url)
    assert (shop.got, [each["public"] for each in led.do("list_refused_addresses")["items"]]) == ([], [False])


def test_a_host_that_an_operator_turned_down_is_not_offered_again(led, shop):
    errand(led)
    with pytest.raises(Forbidden):
        read(led, shop.url)
    led.cli("browser", "forbid", shop.place), led.do("end_run", by="dev"), errand(led)
    with pytest.raises(Forbidden):
        read(led, shop.url)
    assert (refused(led), standing(led)) == ([], [])


@pytest.mark.parametrize(("network", "sandboxed"), [(True, True), (False, False)])
def test_public_sites_are_open_with_the_network_on_and_to_a_run_without_files(led, shop, network, sandboxed):
    led.do("set_sandbox", network=network), errand(led, sandboxed=sandboxed)
    assert read(led, shop.url) == "Welcome"


def test_allowing_the_network_answers_the_offers_of_public_sites(led, shop):
    errand(led)
    for url in (shop.url, f"http://localhost:{shop.server_port}"):
        with pytest.raises(Forbidden):
            read(led, url)
    led.cli("sandbox", "set", "--network")
    assert (refused(led), len(standing(led))) == ([f"localhost:{shop.server_port}"], 1)
