"""How long after `git commit` a plain Markdown file is a card in an open browser and a run for a waiting agent.

Run it from the top folder: .venv/bin/python -m benchmarks.commit_to_agent
"""

import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.home import furnish, leave_users_home

ROUNDS = 20
PAUSES = {"a lone commit": 2.0, "a commit in a burst": 0.3}


def measure(folder, pause):
    from tests.support.browser import chromium
    from tests.support.clone import Clone
    from tests.support.served import Served

    ws, to_agent, to_board = Clone.init(folder), [], []
    ws.do("update_settings", quiet_period=0)
    with Served(ws) as server, chromium() as browser, ThreadPoolExecutor() as pool:
        page, pm = browser.new_page(), server.http("pm")
        page.goto(server.signin)
        for n in range(1, ROUNDS + 1):
            woken = pool.submit(lambda: (pm.post("/api/work").json()["item"]["ref"], time.perf_counter()))
            time.sleep(pause)
            ws.write("boards/WEB/idea.md", f"# Idea {n}\n")
            ws.commit()
            committed = time.perf_counter()
            page.wait_for_function(f"() => document.querySelectorAll('.card .assignee').length === {n}")
            to_board.append(time.perf_counter() - committed)
            ref, when = woken.result()
            assert ref == f"WEB-{n}"
            to_agent.append(when - committed)
            pm.post("/api/work/end")
    return {"a waiting agent": to_agent, "the open board": to_board}


if __name__ == "__main__":
    with leave_users_home() as home:
        for pace, pause in PAUSES.items():
            for name, seconds in measure(furnish(home) / pace, pause).items():
                median, slowest = statistics.median(seconds) * 1000, max(seconds) * 1000
                sys.stdout.write(f"{pace} to {name}: median {median:.0f} ms, slowest {slowest:.0f} ms of {ROUNDS}\n")
