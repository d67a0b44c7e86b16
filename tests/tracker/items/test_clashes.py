"""What a program gets when two edits of a text meet."""

import json

import pytest

from mustered.cli import rest_client, server_login
from mustered.model.errors import Conflict


def test_overrule_wins_only_where_the_two_clash(ws):
    ref = ws.new(description="Ship on Monday\nUntested")
    version = ws.get(ref)["version"]
    theirs = ws.update(ref, description="Ship on Sunday\nTested")["version"]
    with pytest.raises(Conflict):
        ws.update(ref, version=version, description="Ship on Friday\nUntested")
    saved = ws.update(ref, version=version, overrule=theirs, description="Ship on Friday\nUntested")
    assert saved["description"] == "Ship on Friday\nTested"


def test_one_conflict_tells_of_every_text_and_reaches_a_remote_command(ws):
    ws.do("create_milestone", title="Beta", description="One")
    ws.do("update_milestone", name="beta", title="Theirs", description="Two")
    with pytest.raises(Conflict) as refusal:
        ws.do("update_milestone", name="beta", title="Mine", was_title="Beta", description="Three", was="One")
    sent = json.dumps(refusal.value.to_json()).encode()
    texts = rest_client.refusal(server_login.Login("http://localhost", "key"), "409", sent).details["texts"]
    assert [(text["field"], text["now"]) for text in texts] == [("title", "Theirs"), ("description", "Two")]


def test_a_secret_can_be_edited_out_of_a_text(ws):
    secret = "sk-a-key-that-was-pasted-by-mistake"
    ref = ws.new(description=f"Use {secret}")
    ws.do("add_provider", name="llm", kind="openai", key=secret)
    assert ws.update(ref, was=f"Use {secret}", description="Use the key")["description"] == "Use the key"
