"""What keeps a worker's key secret, and what bounds a worker's messages."""

import asyncio
import base64
import socket
from types import SimpleNamespace

import pytest

from mustered.code.task_clones import commit_transfer
from mustered.machines.worker_roster import WORKERS, Worker
from mustered.model.errors import Invalid, Refused
from mustered.store.session import DAEMON, Session
from mustered.store.state.secret_mask import Mask
from mustered.workers import broker
from mustered.workers.hosted_runs import Posted
from tests.support.sandboxes import needs_bubblewrap
from tests.support.workers import PASSWORD, needs_broker


@needs_broker
@needs_bubblewrap
def test_a_workers_key_reaches_no_proxy_and_no_command(led, server, hire, stack, tmp_path):
    key = led.do("create_worker_key")["key"]
    (shared := tmp_path / "tools").mkdir()
    for folder in (shared, tmp_path):
        (folder / "key").write_text(key)
    led.do("set_sandbox", add_folders=[str(shared)])
    exposed = hire(server, "exposed", "--key-file", shared / "key", key=key)

    proxy = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    variables = {"ws_proxy": f"http://127.0.0.1:{proxy.getsockname()[1]}", "no_proxy": "", "NO_PROXY": ""}
    worker = hire(server, "one", "--key-file", tmp_path / "key", key=key, **variables)
    script = f"cat /proc/*/environ {tmp_path}/key | tr '\\0' '\\n' | grep -c -e wrk_ -e {PASSWORD}; true"
    led.do("connect_agent", handle="dev", runtime="command", command=["sh", "-c", script])
    worker.says("connected to"), led.new(skill="db")
    assert led.ended()[0]["reply"] == "0"
    assert (exposed.process.wait(60), "commands could read" in exposed.logged()) == (1, True)


def test_the_secrets_that_a_worker_tells_are_bounded_and_go_with_its_key(led):
    key, login = led.do("create_worker_key"), "login-0123456789"
    certificate = "\n".join(f"line-{number:059}" for number in range(100))

    def masked(text):
        return Session.run(led.workspace, DAEMON, lambda session: session.mask(text)) == "[secret]"

    def tell(session):
        WORKERS.put(session.state, "one", Worker("one", key["id"], 1, None, False, False, ""))
        job = SimpleNamespace(db=session.state, run=SimpleNamespace(worker="one"), mask=Mask(None))
        for secret in (login, certificate, certificate, "0" * 70_000):
            asyncio.run(Posted(job, None).answer("secrets", {"secrets": [secret]}))

    Session.run(led.workspace, DAEMON, tell)
    assert [*map(masked, (login, certificate[-64:], "0" * 70_000))] == [True, True, False]
    led.do("revoke_worker_key", id=key["id"])
    assert not masked(login)


def test_a_pack_that_is_larger_than_its_worker_said_is_refused_at_its_first_piece():
    asked = []

    def do(function, _spot, *arguments):
        if function is commit_transfer._get_piece:
            asked.append(arguments)
            return base64.b64encode(bytes(600_000)).decode()
        return 2_000_000 if function is commit_transfer._pack else (True, "a" * 40)

    mirror = SimpleNamespace(objects=SimpleNamespace(repo=()))
    with pytest.raises(Refused, match="more than it announced"):
        commit_transfer.collect(mirror, SimpleNamespace(name="one", do=do), None, "task/WEB-1", "refs/staged/one")
    assert asked == [(0,)]


def test_a_brokers_url_takes_only_the_options_for_tls(monkeypatch):
    monkeypatch.setenv(broker.VARIABLE, "rediss://127.0.0.1/0?ssl_ca_certs=/ca.pem")
    assert broker.application(broker.configured(), "runs").connection_for_write().ssl["ssl_ca_certs"] == "/ca.pem"
    monkeypatch.setenv(broker.VARIABLE, "redis://127.0.0.1/0?protocol=3")
    with pytest.raises(Invalid, match="unknown option"):
        broker.configured()
