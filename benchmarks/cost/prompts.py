"""The requests that a model was sent, and what a provider's cache would have held of each."""

import json
import re
from dataclasses import dataclass
from hashlib import sha256
from os.path import commonprefix

from propcache.api import cached_property

from mustered.runtimes.models.offline_litellm import litellm

_CACHE_SECONDS = 300
_LEAST_CACHED = 1024
_IMAGE_TOKENS = 1365
"""What Anthropic charges for 1280 by 800 pixels."""


def tokens(text):
    return len(litellm.encode(model="gpt-4o", text=text))


@dataclass
class Prompt:
    """One request to Anthropic's API."""

    body: dict
    time: float
    cached: int = 0
    """Its longest start that a recent request shares."""
    cached_for_good: int = 0
    """The same, of any earlier request."""
    cached_at_marks: int = 0
    """Its longest start that a recent request had marked."""

    @cached_property
    def tools(self):
        return json.dumps(self.body["tools"], ensure_ascii=False)

    @cached_property
    def blocks(self):
        return [block for message in self.body["messages"] for block in message["content"]]

    @cached_property
    def text(self):
        return self.tools + "".join(map(_rendered, self.blocks))

    @cached_property
    def size(self):
        return tokens(self.text)

    @cached_property
    def marked(self):
        ends = (place + 1 for place, block in enumerate(self.blocks) if "cache_control" in block)
        return [self.tools + "".join(map(_rendered, self.blocks[:end])) for end in ends]

    def shared_with(self, other):
        return commonprefix([self.text, other.text])  # noqa: RUF071 (these are no paths)

    def look_up(self, earlier):
        alive = [other for other in earlier if self.time - other.time <= _CACHE_SECONDS]
        self.cached = _longest(map(self.shared_with, alive))
        self.cached_for_good = _longest(map(self.shared_with, earlier))
        self.cached_at_marks = _longest(
            start for other in alive for start in other.marked if self.text.startswith(start)
        )

    def fixed_tokens(self, other):
        """Of a first request: its tools, and each line that a briefing on another issue has too, but for references."""
        ours, theirs = (prompt.text.removeprefix(prompt.tools).splitlines() for prompt in (self, other))
        shared = set(map(_without_refs, theirs))
        return tokens(self.tools) + tokens("\n".join(line for line in ours if _without_refs(line) in shared))

    # What a script sees

    @property
    def ref(self):
        return re.search(r"## ([A-Z]+-\d+): ", self.text)[1]

    @property
    def results(self):
        return [_rendered(block) for block in self.body["messages"][-1]["content"] if block["type"] == "tool_result"]

    @property
    def starts_a_run(self):
        return len(self.body["messages"]) == 1 or self.blocks[-1].get("text", "").startswith("# A new run on")


def _longest(starts):
    found = tokens(max(starts, key=len, default=""))
    return found if found >= _LEAST_CACHED else 0


def _without_refs(line):
    return re.sub(r"[A-Z]+-\d+", "", line)


def _rendered(block):
    match block["type"]:
        case "text":
            return block["text"]
        case "tool_use":
            return f"\n{block['name']} {json.dumps(block['input'], ensure_ascii=False)}\n"
        case "image":
            return sha256(block["source"]["data"].encode()).hexdigest()[:8] + " dot" * _IMAGE_TOKENS
    content = block["content"]
    return (content if isinstance(content, str) else "".join(map(_rendered, content))) + "\n"
