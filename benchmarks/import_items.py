"""How long a Backlog.md project of 10,000 tasks takes to import into a checkout, to import again, and to undo.

Run it from the top folder: .venv/bin/python -m benchmarks.import_items [COUNT]
"""

import os
import random
import subprocess
import sys
import time

from tests.support.home import furnish, leave_users_home

WORDS = ["login", "cache", "token", "schema", "export", "invoice", "search", "queue", "retry", "upload", "the", "when"]


def write_project(folder, count):
    """Each task has about 800 bytes of text and a comment, and every fifth waits for the one before."""
    (folder / "tasks").mkdir(parents=True)
    chance = random.Random(1)
    for n in range(1, count + 1):
        title, text, remark = (" ".join(chance.choices(WORDS, k=k)) for k in (5, 130, 25))
        status = chance.choices(["To Do", "In Progress", "Done"], [3, 1, 6])[0]
        person, blockers = chance.choice(["ana", "ben", "cy"]), f"\n  - TASK-{n - 1}" if n % 5 == 0 else " []"
        (folder / "tasks" / f"task-{n} - {title}.md").write_text(
            f"---\nid: TASK-{n}\ntitle: {title}\nstatus: {status}\nassignee:\n  - '@{person}'\n"
            f"created_date: '2026-12-01 09:00'\nupdated_date: '2026-12-02 09:00'\nlabels:\n  - {WORDS[n % 9]}\n"
            f"dependencies:{blockers}\nordinal: {n}000\n---\n\n## Description\n\n{text}\n\n## Comments\n\n"
            f"<!-- COMMENTS:BEGIN -->\nauthor: @{person}\ncreated: 2026-12-02 09:00\n---\n{remark}\n---\n"
            "<!-- COMMENTS:END -->\n"
        )


def timed(name, command):
    before, started = os.times(), time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    seconds, after = time.perf_counter() - started, os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    sys.stdout.write(f"{name}: {seconds:.1f} s, {cpu:.1f} s of CPU\n")


def measure(folder, count):
    from tests.support.clone import MUSTERED, Clone

    ws = Clone.init(folder / "ws")
    ws.tick()
    write_project(folder / "backlog", count)
    mustered = [MUSTERED, "-C", ws.path]
    timed("import", [*mustered, "import", "backlog", folder / "backlog"])
    assert ws.do("list_items", all=True)["total"] == count
    timed("the daemon's next pass", [*mustered, "tick"])
    timed("import again, with nothing changed", [*mustered, "import", "backlog", folder / "backlog"])
    timed("undo", [*mustered, "undo"])
    assert ws.do("list_items", all=True)["total"] == 0
    timed("the daemon's next pass", [*mustered, "tick"])


if __name__ == "__main__":
    with leave_users_home() as home:
        measure(furnish(home), int(sys.argv[1]) if sys.argv[1:] else 10_000)
