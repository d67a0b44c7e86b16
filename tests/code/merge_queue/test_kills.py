"""A server that is killed at any step of the queue lands nothing twice, untested or unrecorded."""

import random
import signal
from collections import Counter

from tests.support.clone import eventually
from tests.support.forks import Forked
from tests.support.merge_queue import passes
from tests.support.snapshots import Snapshot

SEED = 7


def served(ws, **variables):
    return Forked(
        *("-C", ws.path, "serve", "--port", "0"),
        imports=["tests.support.kill_points"],
        env=variables,
        stdout=ws.ignored,
    )


def test_a_kill_at_each_step(queue, tmp_path):
    ws, origin, log = queue.ws, queue.project.origin, tmp_path / "steps"
    refs = {name: queue.approved(name) for name in ("a", "b", "bad")}
    ws.tick()
    saved = [Snapshot(ws.path), Snapshot(origin.path)]

    def is_over():
        return queue.statuses(*refs.values()) == ["done", "done", "in-progress"]

    with (tmp_path / "output").open("w") as ws.ignored:
        server = served(ws, STEP_LOG=str(log))
        eventually(is_over), server.terminate(), server.wait(60)
        steps, chance = Counter(log.read_text().splitlines()), random.Random(SEED)
        assert {"before push", "after push", "after put landing", "after commit", "after run"} <= set(steps)

        for step, count in sorted(steps.items()):
            for snapshot in saved:
                snapshot.restore()
            queue.log.write_text("")
            server = served(ws, STEP_LOG=str(log), KILL_AT=(point := f"{step} {chance.randint(1, count)}"))
            eventually(lambda server=server: server.poll() or is_over())
            server.kill()
            assert server.wait(60) == -signal.SIGKILL
            closed = {name for name, ref in refs.items() if queue.statuses(ref) == ["done"]}
            assert closed <= queue.files(), point

            queue.project.look(), queue.work()
            assert is_over(), point
            assert all(passes(queue.files(tip)) and queue.tree(tip) in queue.checked for tip in queue.tips()), point
            assert len(origin.git("log", "--merges", "--format=%s", "develop").splitlines()) == 2, point
            assert [len(queue.said(ref)) for ref in refs.values()] == [1, 1, 1], point
            assert len(ws.git("ls-tree", "-r", "--name-only", "HEAD", "proofs").split()) == 2, point
            assert [ws.cli("verify", refs[name]).exit_code for name in "ab"] == [0, 0], point
            assert "lead" not in dict(ws.queued()), point
