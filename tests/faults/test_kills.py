"""`kill -9` under load. `KILLS=1000 KILLS_SEED=7 pytest -s tests/faults/test_kills.py` is the long form."""

import os
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from mustered.model.errors import Busy
from mustered.store import transaction
from mustered.store.conditions import Condition
from mustered.store.session import DAEMON
from tests.faults.soundness import assert_sound
from tests.faults.storm import Storm

KILLS, SEED = int(os.environ.get("KILLS", 4)), os.environ.get("KILLS_SEED", "0")
ROUNDS = max(1, KILLS // 100)
"""Each has a new checkout and a new bare repository, which share its kills."""


@pytest.mark.skipif(sys.platform != "linux", reason="the kills are aimed through Linux's /proc/locks")
@pytest.mark.parametrize("round_", range(ROUNDS))
@pytest.mark.timeout(900)
def test_killed_writers_lose_nothing(either, tmp_path, round_):
    ws = either
    is_bare = ws.workspace.git_dir == ws.path
    storm = Storm(ws, ws.clone(tmp_path / "desk") if is_bare else ws, f"{SEED} {round_}")
    storm.rage(KILLS // ROUNDS // 2)
    ws.tick()

    assert_sound(ws)
    items = [ws.get(ref) for ref in ws.refs()]
    made = Counter(text for item in items for text in [item["title"], *(c["body"] for c in item["comments"])])
    titled = {item["title"]: item["ref"] for item in items}
    blockers = {(item["ref"], ref) for item in items for ref in item["blocked_by"]}
    woken = {(run["agent"], run["ref"]): str(run["reasons"]) for run in ws.runs("queued")}

    acknowledged = [write for write in storm.writes if write.acknowledged]
    assert [write for write in acknowledged if not made[write.text]] == [], "acknowledged, and lost"
    assert [write for write in storm.writes if made[write.text] > 1] == [], "done twice"
    landed = [write for write in storm.writes if made[write.text]]
    assert blockers == {(write.ref, titled[write.text]) for write in landed if write.kind == "ask"}, "half done"
    filed = [write.text for write in landed if write.kind == "new"]
    filed += [name for name, files in storm.commits.items() if f"boards/WEB/items/{name}.md" in files]
    assert [title for title in filed if made[title] != 1 or ("dev", titled[title]) not in woken] == [], "woke nobody"
    mentions = [write for write in landed if write.kind == "comment"]
    assert [write for write in mentions if write.text not in woken.get(("lead", write.ref), "")] == [], "woke nobody"

    for name, files in storm.commits.items():
        added = ws.git("log", f"--grep=^{name}$", "--format=", "--name-only", "--no-renames", "--diff-filter=A")
        assert set(files) <= set(added.split())
        assert [ws.git("show", f"HEAD:{path}") for path in files if path.startswith("notes/")] == [name, name]
    counts = {"acknowledged": len(acknowledged), "landed unacknowledged": len(landed) - len(acknowledged)}
    sys.stdout.write(f"\n{dict(storm.tally) | counts | {'commits by hand': len(storm.commits)}}\n")


def test_work_that_keeps_losing_to_a_persons_commits_lets_others_write_and_gives_up(ws, monkeypatch):
    monkeypatch.setattr(transaction, "_TRYING_SECONDS", 0)
    attempts, others = [], []

    def outrun(tx):
        attempts.append(len(tx.view.items(Condition())))
        if not others:
            others.append(pool.submit(ws.new))
        tx.write({"guidelines/WEB.md": b"Too late\n"}), tx.say("Guidelines", "rewrite")
        ws.git("commit", "--allow-empty", "-qm", "Faster")

    with ThreadPoolExecutor() as pool, mock.patch.object(transaction, "time", wraps=time) as clock:
        clock.sleep = lambda _: others[0].result(20)
        with pytest.raises(Busy, match="keeps moving"):
            transaction.Transaction.run(ws.workspace, DAEMON, outrun)
    assert attempts == [0, 1, 1]
