"""The model behind Dev and Lead. It makes one tool call a turn, and sleeps where a real one would think."""

import json
import time
from collections import Counter

from benchmarks.speed.team import application
from tests.support.services import call

_OVER = "Your run is over."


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
        is_new = not results or results[-1].endswith(_OVER)  # A returning run may go on with its conversation.
        if is_new:
            self.runs[key] += 1
            self._under_way[key] = (self._build if agent == "dev" else self._review)(ref)
        try:
            return [self._under_way[key].send(None if is_new else _parsed(results[-1]))]
        except StopIteration:
            return [call("end_run")]

    def _build(self, ref):
        task, is_back = self.tasks[ref], self.runs["dev", ref] > 1
        yield call("update_branch") if is_back else call("update_item", ref=ref, status="in-progress")
        time.sleep(self._seconds.rework if is_back else self._seconds.build)
        yield from self._write(task, mended=is_back)
        message = f"{'Mend' if is_back else 'Add'} part {task.number}"
        while "error" in (done := (yield call("finish_task", summary="The part is built.", message=message))):
            if done["error"]["code"] != "conflict":
                return
            self.runs["dev", ref] += 1  # It is a rework, though it takes no further run.
            yield call("update_branch")
            time.sleep(self._seconds.rework)
            yield from self._write(task, mended=True)

    def _write(self, task, *, mended):
        for path, text in application.files(task, mended=mended).items():
            yield call("write_file", path=path, text=text)

    def _review(self, ref):
        pull = yield call("get_pull_request")
        if "error" in pull:
            return
        if "conflict" in pull:
            yield call("finish_review", summary=f"It conflicts: {pull['conflict']}.", approve=False)
            return
        time.sleep(self._seconds.review)
        self.approved.add(ref)
        summary = "I have read the change, and approve it."
        yield call("finish_review", summary=summary, approve=True, commit=pull["commit"])


def _parsed(result):
    """A diff may follow the JSON, and a result that is only a message has none."""
    return json.JSONDecoder().raw_decode(result)[0] if result.startswith("{") else {}
