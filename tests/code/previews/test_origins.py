import pytest

from mustered.code.previews.origins import Origins
from mustered.model.errors import Invalid


@pytest.mark.parametrize(
    ("server", "typed", "url"),
    [
        ("http://127.0.0.1:4870", None, "http://pr1.localhost:4870"),
        ("http://[::1]:4870", None, "http://pr1.localhost:4870"),
        ("http://board.localhost", None, "http://pr1.localhost"),
        ("http://laptop:4870", "localhost", "http://pr1.localhost:4870"),
        ("https://board.example.com", " *.Previews.Example.NET. ", "https://pr1.previews.example.net"),
        ("https://acme.co.uk:8443", "acme-previews.co.uk", "https://pr1.acme-previews.co.uk:8443"),
        ("https://board.example.com", None, None),
        ("https://localhost", None, None),
        ("http://192.0.2.1:4870", None, None),
    ],
)
def test_previews_lie_below_localhost_or_the_domain_that_was_given(server, typed, url):
    origins = Origins.of(server, typed)
    assert (origins.domain and origins.url("pr1")) == url


@pytest.mark.parametrize(
    ("server", "typed"),
    [
        ("https://board.example.com", "previews.example.com"),
        ("https://board.example.com", "board.example.com"),
        ("https://example.com", "example.com"),
        ("https://board.acme.co.uk", "a.b.acme.co.uk"),
        ("https://board.acme.co.uk", "co.uk"),
        ("http://board.corp.internal", "previews.corp.internal"),
    ],
)
def test_a_domain_that_shares_cookies_with_the_server_is_refused(server, typed):
    with pytest.raises(Invalid, match="could overwrite the cookies"):
        Origins.of(server, typed)


@pytest.mark.parametrize("typed", ["https://example.net", "example.net:8443", "net", "a b.net", "192.0.2.1", "*"])
def test_what_is_no_domain_is_refused(typed):
    with pytest.raises(Invalid, match="is not a domain"):
        Origins.of("https://board.example.com", typed)


def test_every_name_below_the_domain_is_a_previews_but_the_servers_own():
    hosts = ("PR1.localhost:80", "a.b.localhost.", "board.localhost", "localhost", "[::1]:80", "pr1.notlocalhost", "")
    assert list(map(Origins.of("http://board.localhost").name_in, hosts)) == ["pr1", "a.b", *[None] * 5]
