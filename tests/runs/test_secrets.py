"""What is masked, what is refused, and what is left alone."""

import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mustered.model.errors import Refused
from mustered.store.state.secret_mask import Mask
from tests.support.commands import preset, shell
from tests.support.services import KEY, Reply, http_service

TOKEN = "ghp_ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"


def attach(ws, ref, data, by=None):
    return ws.do("attach", by=by, ref=ref, name="log.txt", content=base64.b64encode(data).decode())


def test_the_environment_never_changes_what_a_person_wrote_or_what_an_agent_is_told(led, hosted, monkeypatch):
    monkeypatch.setenv("DEPLOY_KEY", "release-2024")
    shell(led, "grep -q 'Ship release-2024' && echo Seen release-2024")
    ref = led.new("Ship release-2024", skill="db")
    assert (led.get(ref)["title"], led.ended()[0]["reply"]) == ("Ship release-2024", "Seen [secret]")


@pytest.mark.parametrize("by", ["ana", "dev"])
def test_plain_words_are_no_secrets(ws, monkeypatch, by):
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    ws.do("add_provider", name="local", kind="openai-compatible", url="http://127.0.0.1:9/v1", key="lm-studio")
    assert ws.get(ws.new("Upgrade postgres for lm-studio", by=by))["title"] == "Upgrade postgres for lm-studio"


@pytest.mark.parametrize("cause", ["the stored secret of a provider", "one of Mustered's own keys"])
def test_a_secret_is_refused_from_a_person_and_in_a_file_and_masked_from_an_agent(ws, cause):
    ws.do("add_provider", name="llm", kind="openai", key=KEY)
    secret = KEY if "stored" in cause else ws.do("create_key", handle="dev")["key"]
    ref, head = ws.new(), ws.head
    for write in (
        lambda: ws.say(ref, f"Use {secret}"),
        lambda: ws.new(labels=[secret]),
        lambda: attach(ws, ref, b"\xff " + secret.encode()),
        lambda: attach(ws, ref, secret.encode(), by="dev"),
    ):
        with pytest.raises(Refused, match=cause) as refusal:
            write()
        assert (secret in str(refusal.value.to_json()), ws.head) == (False, head)
    ws.say(ref, f"Use {secret}", by="dev")
    assert ws.get(ref)["comments"][0]["body"] == "Use [secret]"


@pytest.mark.parametrize("by", ["ana", "dev"])
def test_a_file_whose_base64_looks_like_a_secret_is_saved_as_it_is(ws, by):
    ws.do("add_provider", name="llm", kind="openai", key="a1b2c3d4e5f6")
    data = base64.b64decode("AAAAa1b2c3d4e5f6AAAA")
    assert (ws.path / attach(ws, ws.new(), data, by)["path"]).read_bytes() == data


@given(st.lists(st.text('abXY019/+"\\', min_size=8, max_size=20).map("7{}".format), min_size=1, max_size=4))
def test_each_line_of_a_secret_is_masked_by_itself_and_inside_json(lines):
    mask = Mask(None, ["\r\n".join(lines)])
    assert {mask(line) for line in lines} == {"[secret]"}
    assert {mask(json.dumps(line)) for line in lines} == {'"[secret]"'}


@pytest.mark.parametrize(
    "script",
    [
        "printf '%0355d %s' 0 $DEPLOY_TOKEN >&2; exit 1",
        "printf '%01985d %s' 0 $DEPLOY_TOKEN",
        'echo "$SSH_KEY"',
    ],
)
def test_no_part_of_a_secret_outlives_shortening_or_splitting(led, hosted, monkeypatch, script):
    monkeypatch.setenv("DEPLOY_TOKEN", TOKEN)
    monkeypatch.setenv("SSH_KEY", f"-----BEGIN KEY-----\n{TOKEN[:-1]}\n-----END KEY-----\n")
    shell(led, script, env=["DEPLOY_TOKEN", "SSH_KEY"])
    led.new(skill="db")
    run = led.ended()[0]
    assert ("[secret]" in (run["note"] or run["reply"]), "ghp_" in str(run) + led.transcript(run)) == (True, False)


def test_a_clis_error_is_masked_before_it_is_shortened(led, hosted, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", TOKEN)
    preset(led, "codex", "leaking", env=["DEPLOY_TOKEN"])
    led.new(skill="db")
    assert led.ended()[0]["note"].endswith(" [secret]")


def test_a_routines_error_is_masked_before_it_is_shortened(led, hosted, stack):
    service = stack.enter_context(http_service(lambda _: Reply(400, {"error": {"message": f"{'x' * 360} {TOKEN}"}})))
    led.do("connect_agent", handle="dev", runtime="claude-routine", url=service.url, token=TOKEN)
    led.new(skill="db")
    assert led.ended()[0]["note"].endswith(" [secret]")
