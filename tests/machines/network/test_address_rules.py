"""The address rules, as pure functions. No socket is opened here."""

from ipaddress import IPv6Address, ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mustered.machines.network.address_rules import Rules, is_public, place
from mustered.model.errors import Forbidden, Invalid, NotFound

PUBLIC = ip_address("93.184.215.14")


def reached(rules, host, port, *answers):
    try:
        return [str(found) for found in rules.check(host, port, lambda _: list(map(ip_address, answers or [host])))]
    except Forbidden:
        return []


def allowing(*texts, internet=True):
    return Rules(internet, [place(text) for text in texts])


def test_no_private_or_special_address_is_reached_by_default():
    special = """127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 192.0.0.192
        168.63.129.16 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00:ec2::254 fec0::1 ff02::1 ::127.0.0.1
        64:ff9b:1::1 2002:7f00:1:: 2001::1"""
    assert [address for address in special.split() if reached(allowing(), "a.example", 80, address)] == []
    assert reached(allowing(), "a.example", 443, str(PUBLIC), "2606:4700::1") == [str(PUBLIC), "2606:4700::1"]


@given(st.ip_addresses(v=4) | st.ip_addresses(network="10.0.0.0/8") | st.ip_addresses(network="127.0.0.0/8"))
def test_an_ipv4_address_is_judged_alike_inside_an_ipv6_one(address):
    assert {is_public(IPv6Address(f"{start}{address}")) for start in ("::ffff:", "64:ff9b::")} == {is_public(address)}


def test_only_the_checked_answers_of_a_name_are_used_and_never_this_machines_own():
    assert reached(allowing(), "a.example", 80, "10.0.0.1", str(PUBLIC)) == [str(PUBLIC)]
    assert reached(Rules(True, own=[PUBLIC]), "a.example", 80, str(PUBLIC)) == []


@pytest.mark.parametrize(
    ("allowed", "host", "port", "answer", "is_reached"),
    [
        ("localhost:3000", "127.0.0.1", 3000, "127.0.0.1", True),
        ("localhost:3000", "localhost", 3001, "127.0.0.1", False),
        ("http://Staging.Internal/login", "staging.internal", 80, "10.0.0.5", True),
        ("staging.internal", "staging.internal.example", 80, "10.0.0.5", False),
        ("10.0.0.0/24", "a.example", 8080, "10.0.0.5", True),
        ("10.0.0.0/24", "a.example", 8080, "10.0.1.5", False),
        ("[fd00::1]:8080", "fd00::1", 8080, "fd00::1", True),
    ],
)
def test_an_allowance_covers_its_host_or_range_and_its_port(allowed, host, port, answer, is_reached):
    assert bool(reached(allowing(allowed), host, port, answer)) == is_reached


def test_without_the_internet_no_other_name_is_even_looked_up():
    rules = allowing("api.example:443", internet=False)
    assert reached(rules, "api.example", 443, str(PUBLIC)) == [str(PUBLIC)]
    with pytest.raises(Forbidden, match="not allowed the network"):
        rules.check("other.example", 443, pytest.fail)


@given(st.text("ab1.:/[]*@ -é", max_size=14))
def test_an_address_is_refused_or_reads_back_the_same(text):
    try:
        found = place(text)
    except Invalid:
        return
    assert place(str(found)) == found


def test_operators_keep_the_list(ws):
    ws.cli("browser", "allow", "http://localhost:3000/login"), ws.cli("browser", "allow", "10.0.0.7/24")
    assert ws.cli("browser", "list").stdout.split() == ["10.0.0.0/24", "localhost:3000"]
    ws.cli("browser", "forbid", "10.0.0.0/24")
    assert ws.do("list_addresses")["items"] == ["localhost:3000"]
    for text in ("", "*.internal", "10.0.0.0/99", "localhost:99999", "file:///etc", "10.0.0"):
        assert "is not an address" in ws.cli("browser", "allow", text, code=1).stderr
    with pytest.raises(NotFound):
        ws.do("forbid_address", address="localhost:1")
    with pytest.raises(Forbidden):
        ws.do("allow_address", by="qa", address="localhost")
