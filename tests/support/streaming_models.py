"""A scripted model that streams, as the coding CLIs ask: Anthropic's Messages API and OpenAI's Responses API."""

import json
from dataclasses import dataclass
from itertools import count

from tests.support.services import Reply, Request, http_service

FRESH, CACHED, WRITTEN = 200, 8000, 100
"""The tokens of each call."""
TOKENS = FRESH + CACHED + WRITTEN


@dataclass
class Call:
    """What the script sees of one request."""

    request: Request
    number: int
    """From 0, over all runs."""

    @property
    def said(self):
        """The conversation, as JSON."""
        body = self.request.json
        return json.dumps(body.get("messages") or body["input"], ensure_ascii=False)

    @property
    def is_anthropics(self):
        return "/messages" in self.request.path

    def shell(self, command):
        return ("Bash", {"command": command}) if self.is_anthropics else ("exec_command", {"cmd": command})

    def write(self, path, text):
        if self.is_anthropics:
            return "Write", {"file_path": path, "content": text}
        return self._patch(f"*** Add File: {path}", text)

    def append(self, path, line, text):
        """After that line."""
        if self.is_anthropics:
            return "Edit", {"file_path": path, "old_string": line, "new_string": f"{line}\n{text}"}
        return self._patch(f"*** Update File: {path}\n@@\n {line}", text)

    def _patch(self, head, text):
        added = "".join(f"+{line}\n" for line in text.splitlines())
        return self.shell(f"apply_patch <<'EOF'\n*** Begin Patch\n{head}\n{added}*** End Patch\nEOF")

    def tool(self, name, /, **arguments):
        """One of Mustered's."""
        return f"mcp__mustered__{name}", arguments


def streaming_model(script):
    """`script` turns a Call into text, a list of tool calls, or a Reply."""
    numbers = count()

    def answer(request):
        if not request.path.partition("?")[0].endswith(("/messages", "/responses")):
            return Reply(404)
        said = script(call := Call(request, next(numbers)))
        if isinstance(said, Reply):
            return said
        events = (_messages if call.is_anthropics else _responses)(call, said)
        body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        return Reply(body=body.encode(), headers={"content-type": "text/event-stream"})

    return http_service(answer)


def _messages(call, said):
    usage = {"input_tokens": FRESH, "cache_read_input_tokens": CACHED, "output_tokens": 1}
    message = {"id": f"msg_{call.number}", "type": "message", "role": "assistant", "content": [], "usage": usage}
    yield {"type": "message_start", "message": message | {"model": call.request.json["model"]}}
    for index, part in enumerate([said] if isinstance(said, str) else said):
        if isinstance(part, str):
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": part}
        else:
            block = {"type": "tool_use", "id": f"toolu_{call.number}_{index}", "name": part[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(part[1])}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = "end_turn" if isinstance(said, str) else "tool_use"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": WRITTEN}}
    yield {"type": "message_stop"}


def _responses(call, said):
    response = {"id": f"resp_{call.number}", "object": "response"}
    yield {"type": "response.created", "response": response}
    for index, part in enumerate([said] if isinstance(said, str) else said):
        name = f"{call.number}_{index}"
        if isinstance(part, str):
            words = [{"type": "output_text", "text": part}]
            item = {"type": "message", "id": f"msg_{name}", "role": "assistant", "content": words}
        elif isinstance(part[1], str):
            item = {"type": "custom_tool_call", "call_id": f"call_{name}", "name": part[0], "input": part[1]}
        else:
            namespace, _, tool = part[0].rpartition("__")
            item = {"type": "function_call", "id": f"fc_{name}", "call_id": f"call_{name}", "name": tool}
            item |= {"arguments": json.dumps(part[1])} | ({"namespace": namespace} if namespace else {})
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    usage = {"input_tokens": FRESH + CACHED, "output_tokens": WRITTEN, "total_tokens": TOKENS}
    details = {"input_tokens_details": {"cached_tokens": CACHED}, "output_tokens_details": {"reasoning_tokens": 0}}
    yield {"type": "response.completed", "response": response | {"status": "completed", "usage": usage | details}}
