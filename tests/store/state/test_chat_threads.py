import pytest

from mustered.store.state.chat_threads import Address


@pytest.mark.parametrize(
    ("stored", "service", "where"),
    [
        ("telegram 7 42 9", "telegram", "7 42 9"),
        ("U0ANA", "slack", "U0ANA"),
        ("C0123456789 1700000000.000100", "slack", "C0123456789 1700000000.000100"),
        ("matrix !Room:example.org", "matrix", "!Room:example.org"),
    ],
)
def test_a_stored_address_names_its_service(stored, service, where):
    assert (Address.of(stored), str(Address(service, where))) == (Address(service, where), stored)
