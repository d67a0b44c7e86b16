"""Command runtimes in real bubblewrap."""

import os
import pty
import subprocess
import sys

from mustered.machines.network.address_rules import Place
from mustered.machines.network.proxy import Proxy
from mustered.machines.sandbox import outbound_traffic
from tests.support.sandboxes import FETCH, needs_bubblewrap, only_loopback, send, site

pytestmark = needs_bubblewrap


def connect(ws, script, *options):
    return ws.cli("agent", "connect", "dev", "command", *options, "--", "sh", "-c", script).stdout


def test_a_command_is_confined_unasked_and_keeps_its_provider_mustered_and_its_folders(
    led, hosted, home, stack, monkeypatch, tmp_path
):
    only_loopback(monkeypatch)
    provider, other = (stack.enter_context(site({"/": "a model"})) for _ in range(2))
    monkeypatch.setenv("LLM_URL", provider.url)
    secret, cache = (
        led.write(led.workspace.private / "s", "planted"),
        led.write("../cache/old", "cached").parent.resolve(),
    )
    script = f"""cat {secret} ~/.gitconfig {cache}/old; touch {cache}/new; {FETCH} $LLM_URL; {FETCH} {other.url}
        {FETCH} http://other.test:{other.server_port}; mustered comment $MUSTERED_ITEM 'From inside'"""
    assert "(confined)" in connect(led, script, "--yes", "--env", "LLM_URL", "--folder", f"{cache}:rw")
    ref = led.new(skill="db")
    said = led.transcript(led.ended()[0])
    assert [words in said for words in ("planted", "[user]", "cached", "a model")] == [False, False, True, True]
    assert (led.get(ref)["comments"][0]["body"], (cache / "new").exists(), other.got) == ("From inside", True, [])
    assert f"Sandbox: other.test:{other.server_port} cannot be reached" in said


def test_a_confined_connection_never_runs_once_the_sandbox_is_gone(led, hosted, tmp_path):
    connect(led, f"touch {tmp_path}/ran")
    led.do("set_sandbox", engine="off"), led.new(skill="db")
    assert ("there is none" in led.ended()[0]["note"], (tmp_path / "ran").exists()) == (True, False)
    assert "dev: it was connected to run in the sandbox" in led.cli("doctor", code=1).stdout


def test_a_chat_leaves_nothing_for_a_routine_to_find(led, hosted):
    connect(led, "cat ./*; tee notes | grep -o 'my salary'; true")
    led.do("update_settings", chat_agent="dev"), led.do("send_message", text="About my salary")
    assert "my salary" in led.ended()[0]["reply"]
    send(led)
    assert "my salary" not in led.transcript(led.ended(2)[1])


def test_a_loopback_port_that_no_sandbox_may_listen_on_shows_higher_up(led, hosted, stack, monkeypatch):
    provider, dial = stack.enter_context(site({"/": "a model"})), Proxy._dial
    ports = {80: provider.server_port}
    monkeypatch.setattr(Proxy, "_dial", lambda self, place: dial(self, Place(place.host, ports[place.port])))
    monkeypatch.setenv("LLM_URL", "http://127.0.0.1/")
    connect(led, f"echo $LLM_URL; {FETCH} $LLM_URL", "--env", "LLM_URL", "--host", provider.place)
    led.new(skill="db")
    assert led.ended()[0]["reply"] == "http://127.0.0.1:61080/\nb'a model'"
    urls = ("http://[::1]:443/o/b", "https://localhost", "http://localhost:4870", "http://llm.test:80", "x")
    assert [outbound_traffic.url_inside(url) for url in urls] == [
        "http://[::1]:61443/o/b",
        "https://localhost:61443",
        *urls[2:],
    ]


def test_the_question_about_the_network_is_asked_once(ws):
    ask = (
        "from mustered.cli import invocation; from mustered.cli.commands import sandbox; "
        "sandbox.ask_about_network(invocation.Invocation())"
    )
    controller, terminal = pty.openpty()
    os.write(controller, b"y\n")
    said = subprocess.run(
        [sys.executable, "-c", f"{ask}; {ask}"], cwd=ws.path, stdin=terminal, stdout=terminal, stderr=subprocess.PIPE
    ).stderr
    os.close(terminal), os.close(controller)
    assert (said.count(b"reach the internet?"), ws.json("sandbox", "show")["network"]) == (1, True)
