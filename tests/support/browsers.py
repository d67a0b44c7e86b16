"""HTTP clients that keep cookies and send the CSRF token, as a page does."""

import itertools
import re

import httpx

_ADDRESSES = (f"2001:db8::{n:x}" for n in itertools.count(1))


def browser(server):
    """Each has an address of its own, as a proxy reports it, so that failed sign-ins count apart."""
    return httpx.Client(base_url=server.url, headers={"X-Forwarded-For": next(_ADDRESSES)}, timeout=60)


def opened(client, link):
    """As the link's page does, which posts the secret from the fragment."""
    page, _, secret = link.partition("#")
    return client.post(page, data={"secret": secret}) if secret else client.get(link)


def signed_in(server, link, client=None):
    client = client or browser(server)
    arrived = opened(client, link)
    assert arrived.status_code == 303, arrived.text
    client.headers["X-CSRF-Token"] = csrf_in(client.get(arrived.headers["location"]))
    return client


def signed_in_as(server, handle):
    return signed_in(server, server.ws.do("create_signin_link", handle=handle)["url"])


def csrf_in(page):
    return re.search(r'name="csrf" content="(\w+)"', page.text)[1]


def who(client, base=""):
    return client.get(f"{base}/api/members/me").json().get("handle")
