"""A stand-in for Anthropic's API, which plays the runs of a script in their order and keeps every request."""

import json
import re
from collections import deque
from dataclasses import dataclass, field

from benchmarks.cost.prompts import Prompt, tokens
from tests.support.services import Reply, anthropic_error

_SECONDS_A_REPLY = 10


@dataclass
class Chat:
    """One run, as its script sees it."""

    agent: str
    prompts: list[Prompt] = field(default_factory=list)

    @property
    def text(self):
        return self.prompts[-1].text

    @property
    def ref(self):
        return self.prompts[-1].ref

    @property
    def result(self):
        return self.prompts[-1].results[-1]

    def field(self, name):
        return re.search(rf'"{name}": ?"([^"]+)"', self.result)[1]

    def has_called(self, name, **arguments):
        calls = (block for block in self.prompts[-1].blocks if block["type"] == "tool_use")
        return any(each["name"] == name and arguments.items() <= each["input"].items() for each in calls)


class Model:
    def __init__(self):
        self.coming, self.runs = deque(), []
        self.clock = 0.0
        """The seconds that would have passed with a real model and real waits."""
        self.fault = None
        self._script = iter(())

    def answer(self, request):
        try:
            return self._answer(Prompt(request.json, self.clock))
        except Exception as error:  # noqa: BLE001 (the trial raises it)
            error.add_note(f"The request ended with: {json.dumps(request.json['messages'][-1])[-3000:]}")
            self.fault = self.fault or error
            return anthropic_error(400, "invalid_request_error", "The script is lost.")

    def _answer(self, prompt):
        prompt.look_up([earlier for run in self.runs for earlier in run.prompts])
        self.clock += _SECONDS_A_REPLY
        if prompt.starts_a_run:
            assert next(self._script, None) is None, "the last run ended before its script did"
            agent, script = self.coming.popleft()
            assert f"(@{agent})" in prompt.text, f"{agent} was to run next"
            self.runs.append(chat := Chat(agent, [prompt]))
            self._script = script(chat)
        else:
            self.runs[-1].prompts.append(prompt)
        assert not any(result.startswith('{"error"') for result in prompt.results), "a call was refused"
        calls, offered = next(self._script), {tool["name"] for tool in prompt.body["tools"]}
        assert all(name in offered for name, _ in calls), f"not all of these are offered: {calls}"
        content = [
            {"type": "tool_use", "id": f"toolu_{prompt.time:.0f}_{n}", "name": name, "input": arguments}
            for n, (name, arguments) in enumerate(calls)
        ]
        usage = {
            "input_tokens": prompt.size - prompt.cached,
            "cache_read_input_tokens": prompt.cached,
            "output_tokens": tokens(json.dumps(calls)),
        }
        said = {"role": "assistant", "content": content, "stop_reason": "tool_use"}
        return Reply(body={"id": "msg_1", "type": "message", "model": prompt.body["model"], "usage": usage, **said})
