from tests.support.hosted import Hosted


def test_resets_are_listed_with_who_made_them(ws, either_door):
    ws.add("bo")
    with Hosted(ws):  # A link needs the server's address.
        ws.cli("member", "reset", "bo")
    listed = either_door(ws).cli("member", "resets").stdout.splitlines()
    assert [line.split("\t")[:2] for line in listed] == [["bo", "ana"]]
