"""The model behind Dev and Lead. It makes one tool call a turn, and sleeps where a real one would think."""

import json
import time
from collections import Counter

from benchmarks.speed.team import application
from tests.support.services import call


class Script:
    """Each run is a generator, which yields a call and is sent its result."""

    def __init__(self, seconds):
        self.tasks = {}
        """By reference."""
        self.runs = Counter()
        """By agent and reference."""
        self.approved = set()
        self.last_turn = time.monotonic()
        self._seconds, self._under_way = seconds, {}

    def __call__(self, turn):
        self.last_turn, messages = time.monotonic(), turn.request.json["messages"]
        results = [message["content"] for message in messages if message["role"] == "tool"]
        if "This tests your connection" in messages[0]["content"]:
            return "OK" if results else [call("list_members")]
        key = agent, ref = turn.agent, turn.ref
        if not results:
            self.runs[key] += 1
            self._under_way[key] = (self._build if agent == "dev" else self._review)(ref)
        try:
            return [self._under_way[key].send(_parsed(results[-1]) if results else None)]
        except StopIteration:
            return [call("end_run")]

    def _build(self, ref):
        task, is_back = self.tasks[ref], self.runs["dev", ref] > 1
        yield call("update_branch") if is_back else call("update_item", ref=ref, status="in-progress")
        time.sleep(self._seconds.rework if is_back else self._seconds.build)
        for path, text in application.files(task, mended=is_back).items():
            yield call("write_file", path=path, text=text)
        yield call("commit_changes", message=f"{'Mend' if is_back else 'Add'} part {task.number}")
        yield call("push_branch")
        if not is_back:
            yield call("open_pull_request", body="It adds the part.")
        yield call("comment", ref=ref, body="The part is built.")
        yield call("update_item", ref=ref, status="review")

    def _review(self, ref):
        pull = yield call("get_pull_request")
        if "error" in pull:
            return
        if pull["conflict"]:
            yield call("comment", ref=ref, body=f"It conflicts: {pull['conflict']}.")
            yield call("update_item", ref=ref, status="in-progress")
            return
        time.sleep(self._seconds.review)
        yield call("comment", ref=ref, body="I have read the change, and approve it.")
        self.approved.add(ref)
        merged = yield call("merge_pull_request", commit=pull["commit"])
        if merged.get("state") == "merged":
            yield call("update_item", ref=ref, status="done")


def _parsed(result):
    """A note may follow the JSON."""
    return json.JSONDecoder().raw_decode(result)[0] if result.startswith("{") else {"error": result}
