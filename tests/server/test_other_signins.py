"""A lost device or a leaked key does not leave someone signed in for good."""

from tests.support.browsers import signed_in_as


def test_signing_out_elsewhere_keeps_this_browser_and_other_people(served):
    here, lost, bo = (signed_in_as(served, who) for who in ("ana", "ana", served.ws.add("bo")["handle"]))
    unused = served.ws.do("create_signin_link")["url"]
    assert here.delete("/api/signins").status_code == 200
    assert [browser.get("/home").status_code for browser in (here, lost, bo)] == [200, 401, 200]
    assert served.http().get(unused).status_code == 401

    link = served.ws.cli("signin", "--end-others").stdout.strip()
    assert (here.get("/home").status_code, served.http().get(link).is_redirect) == (401, True)
