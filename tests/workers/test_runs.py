"""Runs on real workers, through a real broker."""

import base64
import json
import random
import re
import shutil
import signal
from types import SimpleNamespace

import httpx
import psutil
import pytest

from mustered.machines.browser import chromium
from mustered.store.session import DAEMON, Session
from mustered.workers import broker as celery
from mustered.workers import worker_socket
from tests.support.clone import Clone, eventually
from tests.support.connector import SECRET, hosting_service
from tests.support.hosted import Hosted
from tests.support.notices import standing
from tests.support.processes import browsers
from tests.support.project import code_repository
from tests.support.sandboxes import needs_bubblewrap, send, site
from tests.support.served import Served
from tests.support.services import call, model_service
from tests.support.workers import PASSWORD, needs_broker, shell

pytestmark = [needs_broker, needs_bubblewrap]
KEY, OTHER_KEY = "sk-test-0123456789abcdef", "sk-other-0123456789abcdef"


def builtin(ws, stack, script):
    service = stack.enter_context(model_service(script))
    ws.do("add_provider", name="llm", kind="openai", url=f"{service.url}/v1", key=KEY)
    ws.do("add_provider", name="other", kind="openai", key=OTHER_KEY)
    ws.do("connect_agent", handle="dev", runtime="builtin", provider="llm", model="gpt-4o")
    return service


def running(ws, saying):
    return eventually(lambda: next((r for r in ws.runs("running") if saying in ws.transcript(r)), None), 60)


def host_of(ws, run, *workers):
    (name,) = (worker["name"] for worker in ws.do("list_workers")["workers"] if run["id"] in worker["runs"])
    return sorted(workers, key=lambda worker: worker.name != name)


def saved(ws):
    (mirror,) = (ws.path / ".git/mustered/code").glob("*.git")
    return Clone(mirror).git("for-each-ref", "--format=%(subject)", "refs/staged")


def processes_in(folder):
    return [p for p in psutil.process_iter(["cwd"]) if (p.info["cwd"] or "").startswith(str(folder))]


def test_one_agents_runs_spread_over_the_workers_each_in_its_own_clone(project, server, hire):
    ws, workers = project.ws, [hire(server, name, "--concurrency", "1") for name in ("one", "two")]
    shell(ws, 'echo "On $(git branch --show-current)"; sleep 300', parallel=3)
    [worker.ready() for worker in workers]
    refs = [project.task() for _ in range(2)]
    assert len({host_of(ws, running(ws, f"On task/{ref}"), *workers)[0].name for ref in refs}) == 2
    assert "the workers have room for only 2 runs" in ws.cli("agent", "list").stderr


def test_a_killed_workers_run_goes_on_elsewhere_with_its_commits_and_its_token_is_dead(project, server, hire, broker):
    ws, workers = project.ws, [hire(server, "one"), hire(server, "two")]
    shell(
        ws,
        """
        if grep -q "Your last run was cut off" -; then
            git log --format=%s; ls; mustered pr push && echo Finished
        else
            echo 1 > first; git add first; git commit -qm "Not pushed"; echo 2 > loose
            echo "$MUSTERED_TOKEN" > .git/token; echo "Working with $MUSTERED_TOKEN"
            while sleep 0.1; do printf .; done
        fi""",
    )
    [worker.ready() for worker in workers]
    ref = project.task()
    first = running(ws, "Working with [secret]")
    victim, survivor = host_of(ws, first, *workers)
    token = (victim.clones()[0] / ".git/token").read_text().strip()
    with_token = httpx.Client(base_url=server.url, headers={"Authorization": f"Bearer {token}"})
    assert with_token.get(f"/api/items/{ref}").status_code == 200
    eventually(lambda: saved(ws) == "Not pushed")
    assert (project.tip(f"task/{ref}"), survivor.clones()) == ("", [])

    victim.process.kill()
    cut_off, second = ws.ended(2)
    assert (cut_off["status"], f"{victim.name} was lost" in cut_off["note"]) == ("interrupted", True)
    assert with_token.post(f"/api/items/{ref}/comments", json={"body": "Still here"}).status_code == 401
    assert (second["status"], f"worker {survivor.name}" in ws.transcript(second)) == ("completed", True)
    assert second["reply"].splitlines()[:4] == ["Not pushed", "Start", "README", "first"]
    assert project.text(f"task/{ref}", "first") == "1"
    assert {w["name"]: w["connected"] for w in ws.do("list_workers")["workers"]} == {
        victim.name: False,
        survivor.name: True,
    }
    eventually(lambda: not processes_in(victim.home))

    ws.move(ref, "done"), project.look()
    # A chore is skipped while the server is at it.
    eventually(lambda: ws.chore("code.repository_watch") and not survivor.clones())
    assert (survivor.clones(), len(victim.clones())) == ([], 1)


def test_a_builtin_run_has_its_files_shell_and_connectors_and_moves_when_its_worker_is_shut_down(
    project, server, hire, stack, home
):
    ws, deployed = project.ws, []
    url = stack.enter_context(hosting_service(deployed)) + "/mcp"
    ws.do("add_connector", name="hosting", url=url, header="Authorization", secret=SECRET, agent="dev")
    ws.do("update_connector", name="hosting", ask=["deploy"])
    before = [
        call("write_file", path="app.py", text="print(6 * 7)\n"),
        call("run_command", command=f"cat app.py; pwd; ls {ws.path}; echo {OTHER_KEY[:5]}''{OTHER_KEY[5:]}"),
        call("commit_changes", message="Answer"),
        call("hosting__deploy", version="6"),
    ]
    after = [
        call("search_files", pattern="print"),
        call("hosting__deploy", version="7"),
        call("push_branch"),
        call("write_file", path="leak", text=OTHER_KEY),
        call("commit_changes", message="Leak"),
        call("push_branch"),
        call("end_run", reply="Done"),
    ]

    def script(turn):
        return [call("end_run")] if "> Thanks" in turn.text else after if "was cut off" in turn.text else before

    model = builtin(ws, stack, script)
    one = hire(server, "one").ready()
    ref = project.task()
    eventually(lambda: ws.do("list_approvals")["items"], 60)
    two = hire(server, "two").ready()
    one.process.terminate()
    assert one.process.wait(60) == 0
    (asked,) = eventually(lambda: [a for a in ws.do("list_approvals")["items"] if "7" in a["arguments"]], 60)
    ws.do("decide_approval", id=asked["id"], allow=True)

    first, second = ws.ended(2)
    assert (first["status"], first["steps"], first["tokens"], first["cost"] > 0) == ("interrupted", 3, 1100, True)
    said = ws.transcript(first)
    assert f"print(6 * 7)\n{one.clones()[0]}" in said
    assert ("No such file" in said, "[secret]" in said, OTHER_KEY in said) == (True, True, False)
    assert "commit_changes" in model.requests[1].json["messages"][0]["content"].partition("last tool calls")[2]
    assert (second["status"], second["reply"], deployed) == ("completed", "Done", ["7"])
    assert ws.unfolded(second, "Wrote leak +1")[0][1].startswith("@@ -0,0 +1 @@\n+[secret]\n")
    assert ws.steps(second)[-2].startswith("Could not push its branch: ")
    assert "app.py:1:print(6 * 7)" in ws.transcript(second)
    assert "holds the stored secret of a provider" in ws.transcript(second)
    assert project.origin.git("log", "--format=%s", f"task/{ref}") == "Answer\nStart"
    assert (len(two.clones()), list(home.glob(".local/state/mustered/*/clones/*-*"))) == (1, [])
    assert not any(KEY.encode() in file.read_bytes() for file in two.home.rglob("*") if file.is_file())

    # The second conversation held a secret, and so was not kept as it was.
    ws.say(ref, "Thanks"), ws.ended(3), ws.say(ref, "Thanks again"), ws.ended(4)
    fresh, resumed = (request.json["messages"] for request in model.requests[-2:])
    assert (len(fresh), resumed[:1], "> Thanks again" in resumed[-1]["content"]) == (1, fresh, True)


def test_the_broker_sees_only_ids_and_no_message_starts_a_run_twice_or_early(led, server, hire, broker, home):
    shell(led, "echo Once")
    worker = hire(server, "one").ready()
    led.new(skill="db")
    (done,) = led.ended()
    sent = [entry["command"] for entry in broker.client.slowlog_get(10**5) if b"LPUSH" in entry["command"]]
    queue, body = re.match(rb'LPUSH (\S+) \{"body": "(.*?)"', sent[0]).groups()
    assert json.loads(base64.b64decode(body + b"==")[: len(done["id"]) + 5] + b"]") == [[done["id"]]]

    led.do("pause"), led.new(skill="db"), led.tick()
    (held,) = led.runs("queued")
    celery.offer(celery.application(broker.url, queue.decode()), [done["id"], held["id"], "rnothing", {"a": 1}] * 2)
    eventually(lambda: not broker.client.exists(queue, "unacked"))
    broker.client.lpush(queue, "not JSON")
    worker.says("JSONDecodeError")
    assert [run["status"] for run in led.runs()] == ["completed", "queued"]

    broker.stop(), led.do("resume")
    eventually(lambda: "the broker cannot be reached" in led.why(held["ref"]))
    assert PASSWORD not in led.cli("doctor", code=1).stdout + led.cli("workers", "--json").stdout + worker.logged()
    broker.start()
    assert [run["reply"] for run in led.ended(2)] == ["Once", "Once"]


def test_cancelling_pausing_and_the_time_limit_stop_a_runs_processes_on_the_worker(led, server, hire):
    shell(led, "sleep 300")
    worker, ref = hire(server, "one").ready(), led.new(skill="db")
    endings = (
        lambda run: led.do("cancel_run", id=run["id"]),
        lambda run: led.do("pause"),
        lambda run: led.wait(hours=1),
    )
    for count, end in enumerate(endings, 1):
        eventually(lambda: any(process.name() == "sleep" for process in processes_in(worker.home)))
        end(led.runs("running")[0])
        eventually(lambda: not processes_in(worker.home))
        assert led.ended(count)[-1]["status"] == ["cancelled", "interrupted", "expired"][count - 1]
        led.say(ref) if count == 1 else led.do("resume")


@pytest.mark.skipif(not chromium.find(), reason="needs Chromium: apt install chromium")
def test_the_browser_and_the_shell_keep_the_operators_rules_there_and_end_with_the_run(led, server, hire, stack):
    staging, private = (stack.enter_context(site({"/": "<button>Buy</button>"})) for _ in range(2))
    led.do("allow_address", address=staging.url)
    steps = [call("read_page", url=private.url), call("browser_open", url=staging.url), call("browser_screenshot")]
    builtin(led, stack, lambda turn: [*steps, call("run_command", command="sleep 300")])
    worker = hire(server, "one").ready()
    send(led)
    eventually(lambda: any(process.name() == "sleep" for process in processes_in(worker.home)), 60)
    (run,), family = led.runs(), psutil.Process(worker.process.pid)
    eventually(lambda: browsers(family.pid))
    eventually(lambda: "(image)" in led.transcript(run))
    assert ('button "Buy' in led.transcript(run), "(image)" in led.transcript(run), private.got) == (True, True, [])
    assert [step["title"] for step in led.do("list_steps", id=run["id"])["items"] if step["pictures"]] == [
        "Took a screenshot"
    ]
    assert [each["address"] for each in led.do("list_refused_addresses")["items"]] == [private.place]
    led.do("cancel_run", id=run["id"])
    eventually(lambda: not family.children(recursive=True))


def test_work_that_used_its_agents_one_folder_there_starts_with_a_copy(led, server, hire):
    shell(led, "cat ledger; echo 43 > ledger")
    worker, ref = hire(server, "one").ready(), led.new(assignee="dev")
    led.ended()
    (own,) = (file.parent for file in worker.home.rglob("ledger"))
    with Session.open(led.workspace, DAEMON) as session:  # As 0.1.0 left it.
        session.state.execute("DELETE FROM records WHERE kind = 'folder'")
        own.rename(own.parent.parent / f"dev-{session.view.agent('dev').id[:6]}")
    led.say(ref)
    assert led.ended(2)[1]["reply"] == "43"


def test_a_worker_that_falls_silent_loses_its_run_and_can_write_nothing(project, server, hire, monkeypatch):
    ws = project.ws
    shell(
        ws,
        """echo Waiting; until [ -e .git/go ]; do echo .; sleep 0.1; done; git commit -qm Late --allow-empty
        mustered pr push; mustered comment $MUSTERED_ITEM Late; sleep 300""",
    )
    worker = hire(server, "one").ready()
    ref = project.task()
    run = running(ws, "output: Waiting")
    with monkeypatch.context() as patch:  # No longer than needed, since a slow moment would end a short lease too.
        patch.setattr(worker_socket, "LEASE_SECONDS", 2)
        heard = ws.transcript(run)
        eventually(lambda: ws.transcript(run) != heard)  # Each message renews the lease.
        worker.process.send_signal(signal.SIGSTOP)
        assert ws.ended()[0]["status"] == "interrupted"
    ws.do("pause")
    (clone := Clone(worker.clones()[0])).write(".git/go", "")
    eventually(lambda: clone.subject == "Late")
    worker.process.send_signal(signal.SIGCONT)
    eventually(lambda: not processes_in(worker.home))
    eventually(lambda: ws.do("list_workers")["workers"][0]["connected"])
    # The server may have saved the branch while the run was still its own.
    assert (saved(ws) in ("", "Start"), project.tip(f"task/{ref}"), ws.get(ref)["comments"]) == (True, "", [])


def test_a_restart_of_the_server_loses_no_run(led, broker, hire):
    shell(led, 'grep -q "was cut off" - && echo Finished || { echo Working; sleep 300; }')
    with Served(led) as server:
        hire(server, "one").ready(), led.new(skill="db")
        running(led, "output: Working")
        server.process.kill()
    with Served(led, "--port", server.url.rpartition(":")[2]):
        assert [(run["status"], run["reply"]) for run in led.ended(2)][-1] == ("completed", "Finished")


def test_with_no_worker_runs_wait_and_a_person_is_told_and_revoking_a_key_cuts_its_workers_off(led, server, hire):
    shell(
        led,
        'echo "Given $DEPLOY_TOKEN"; mustered comment $MUSTERED_ITEM "$DEPLOY_TOKEN"; sleep 300',
        env=["DEPLOY_TOKEN"],
    )
    ref = led.new(skill="db")
    eventually(lambda: "no worker is connected" in led.why(ref))
    eventually(lambda: led.wait(minutes=30) or led.alerts())
    assert led.alerts() == ["Runs are waiting: no worker is connected."]
    assert ([run["started"] for run in led.runs()], led.do("get_limits")["used"]["runs"]) == ([None], 0)
    assert "none is connected" in led.cli("doctor", code=1).stdout

    key = led.cli("worker-key", "create", "--name", "Builders").stdout.strip()
    worker = hire(server, "one", "--concurrency", "8", key=key, DEPLOY_TOKEN="only-on-the-worker-123").ready()
    running(led, "Given [secret]")
    assert standing(led) == []
    assert [comment["body"] for comment in eventually(lambda: led.get(ref)["comments"])] == ["[secret]"]
    assert "concurrent_runs=8" in led.cli("doctor").stdout
    key_id, *_, name, seen = led.cli("worker-key", "list").stdout.strip().split("\t")
    assert (name, seen) == ("Builders", worker.name)

    led.cli("worker-key", "revoke", key_id)
    assert (worker.process.wait(60), "key is not valid" in worker.logged()) == (1, True)
    eventually(lambda: not processes_in(worker.home))
    assert (led.ended()[0]["status"], len(led.runs("queued")), processes_in(worker.home)) == ("interrupted", 1, [])
    assert led.do("list_workers")["workers"] == []


def test_a_worker_on_another_broker_is_named_as_the_cause_and_so_is_a_folder_that_it_lacks(
    led, server, hire, broker, tmp_path
):
    (shared := tmp_path / "tools").mkdir()
    shell(led, "echo Done", folders=[str(shared)]), shared.rmdir()
    hire(server, "deaf", MUSTERED_BROKER_URL=broker.url.removesuffix("0") + "1").ready()
    ref = led.new(skill="db")
    eventually(lambda: "use the server's broker" in led.why(ref))
    assert "use the server's broker" in led.cli("doctor", code=1).stdout
    led.do("cancel_run", id=led.runs("queued")[0]["id"])
    eventually(lambda: not led.do("list_workers")["broker"]["trouble"])
    hire(server, "one"), led.say(ref)
    assert f"{shared} is not shared" in led.transcript(eventually(lambda: led.runs("completed"))[0])


def test_a_worker_says_why_it_cannot_start(led, server, hire, tmp_path, monkeypatch):
    def refusal(worker):
        assert worker.process.wait(60)
        return worker.logged()

    assert "no sandbox" in refusal(hire(server, "bare", PATH=str(tmp_path)))
    assert "not valid" in refusal(hire(server, "stranger", key="wrk_made-up"))
    assert "worker-key create" in refusal(hire(server, "person", key=server.key("ana")))
    assert "not the URL of a Redis" in refusal(hire(server, "typo", MUSTERED_BROKER_URL="amqp://127.0.0.1"))
    assert "…/o/NAME" in refusal(hire(SimpleNamespace(url=f"{server.url}/boards/WEB"), "lost"))
    key = led.do("create_worker_key")["key"]
    assert httpx.get(f"{server.url}/api/items", headers={"Authorization": f"Bearer {key}"}).status_code == 401
    hire(server, "one").ready()
    assert "--concurrency" in refusal(hire(server, "one"))


def test_a_server_without_a_broker_hosts_its_runs_and_takes_over_a_workers_commits(
    project, broker, hire, monkeypatch, home
):
    ws = project.ws
    shell(ws, 'git commit -qm "Step $(git rev-list --count HEAD)" --allow-empty; git log -1 --format=%s; touch loose')
    ref, url = project.task(), broker.url
    for turn, has_broker in enumerate((False, True, False), 1):
        monkeypatch.setenv("MUSTERED_BROKER_URL", url * has_broker)
        with Hosted(ws) as server:
            worker = hire(server, f"home{turn}", MUSTERED_BROKER_URL=url) if turn < 3 else None
            ws.say(ref) if turn > 1 else None
            assert ws.ended(step := turn + (turn == 3))[-1]["reply"] == f"Step {step}"
            if has_broker:  # A worker that has lost its clone gets the commits back.
                eventually(lambda: saved(ws) == "Step 2")
                shutil.rmtree(worker.clones()[0]), ws.say(ref)
                assert ws.ended(3)[-1]["reply"] == "Step 3"
            assert turn > 1 or worker.says("hosts its runs itself")
    (clone,) = home.glob(".local/state/mustered/*/clones/*-*")
    assert Clone(clone).git("stash", "show", "--include-untracked", "--name-only") == "loose"


def test_large_commits_of_a_shallow_repository_travel_both_ways(led, server, hire, tmp_path):
    origin, person = code_repository(tmp_path)
    person.write("big", random.Random(1).randbytes(1_200_000)), person.commit("Big"), person.git("push", "-q")
    shallow = origin.clone(tmp_path / "shallow.git", "--bare", "--depth=1")
    led.do("set_repository", board="WEB", url=str(shallow.path))
    shell(led, "head -c 1200000 /dev/urandom > more; git add more; git commit -qm More; git fsck && mustered pr push")
    hire(server, "one"), led.new(skill="db")
    assert led.ended()[0]["status"] == "completed"
    assert shallow.git("log", "--format=%s", "task/WEB-1") == "More\nBig"
