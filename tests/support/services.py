"""Stand-ins for outside services, on loopback. Each follows its service's documented requests and replies."""

import json
import re
import sys
import threading
import traceback
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-test-0123456789abcdef"


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    status: int = 200
    body: object = None
    headers: dict | None = None


@contextmanager
def http_service(answer, pages=None):
    """Yields a server with `url` and the POST `requests` that it got. `answer` turns a Request into a Reply, and
    `pages` holds the JSON of each path that can be read."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            request = Request(self.path, {key.lower(): value for key, value in self.headers.items()}, body)
            server.requests.append(request)
            self.reply(answer(request))

        def do_GET(self):
            self.reply(Reply(body=pages[self.path]) if self.path in (pages or ()) else Reply(404))

        def reply(self, reply):
            data = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
            self.send_response(reply.status)
            for key, value in {
                "content-type": "application/json",
                "content-length": len(data),
                **(reply.headers or {}),
            }.items():
                self.send_header(key, str(value))
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
    # A client may be killed mid-request. Any other fault shows in the report of the test that it fails.
    server.handle_error = lambda *_: isinstance(sys.exception(), ConnectionError) or traceback.print_exc()
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


def call(name, **arguments):
    return name, arguments


@dataclass
class Turn:
    """What a scripted model sees of one request."""

    request: Request

    @property
    def text(self):
        return self.request.body.decode()

    @property
    def agent(self):
        return re.search(r"\(@(\w+)\)", self.text)[1]

    @property
    def ref(self):
        return re.search(r"## ([A-Z]+-\d+): ", self.text)[1]

    @property
    def number(self):
        """How many turns the model has had in this run."""
        body = self.request.json
        messages = body.get("messages") or body.get("contents") or body["input"]
        resumed = [place for place, message in enumerate(messages) if "# A new run on" in json.dumps(message)]
        messages = messages[max(resumed, default=0) :]
        return sum(m.get("role") in ("assistant", "model") or m.get("type") == "function_call" for m in messages)


def model_service(script, pages=None):
    """`script` turns a Turn into text, a list of tool calls, or a Reply. The path says which API is spoken."""

    def answer(request):
        said = script(Turn(request))
        if isinstance(said, Reply):
            return said
        text, calls = (said, []) if isinstance(said, str) else (None, said)
        apis = {"/messages": _anthropic, "generateContent": _gemini, "/responses": _responses}
        speak = next((api for part, api in apis.items() if part in request.path), _openai)
        return Reply(body=speak(request, text, [(f"call_{len(request.body)}_{n}", *c) for n, c in enumerate(calls)]))

    return http_service(answer, pages)


def _openai(request, text, calls):
    tool_calls = [
        {"id": i, "type": "function", "function": {"name": n, "arguments": a if isinstance(a, str) else json.dumps(a)}}
        for i, n, a in calls
    ]
    message = {"role": "assistant", "content": text, **({"tool_calls": tool_calls} if calls else {})}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": request.json["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100},
    }


def _responses(request, text, calls):
    """Unless a function says `strict: false`, this API makes each of its arguments required."""
    functions = {tool["name"]: tool for tool in request.json["tools"] if tool["type"] == "function"}
    blanks = {"string": "", "array": [], "boolean": False, "integer": 0, "number": 0}

    def filled(name, given):
        forced = {} if functions[name].get("strict") is False else functions[name]["parameters"]["properties"]
        return json.dumps({key: blanks[about["type"]] for key, about in forced.items()} | given)

    words = {"type": "output_text", "text": text, "annotations": []}
    output = [
        {"type": "function_call", "id": f"fc_{i}", "call_id": i, "name": n, "arguments": filled(n, a)}
        for i, n, a in calls
    ] or [{"type": "message", "id": "msg_1", "role": "assistant", "content": [words]}]
    usage = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "model": request.json["model"],
        "output": [item | {"status": "completed"} for item in output],
        "usage": usage | details,
    }


def _anthropic(request, text, calls):
    blocks = [{"type": "tool_use", "id": i, "name": n, "input": a} for i, n, a in calls] or [
        {"type": "text", "text": text}
    ]
    cached = 800 * (len(request.json["messages"]) > 1)
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": request.json["model"],
        "content": blocks,
        "stop_reason": "tool_use" if calls else "end_turn",
        "usage": {"input_tokens": 1000 - cached, "cache_read_input_tokens": cached, "output_tokens": 100},
    }


def _gemini(_request, text, calls):
    parts = [{"functionCall": {"name": n, "args": a}} for _, n, a in calls] or [{"text": text}]
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 100, "totalTokenCount": 1100},
    }


def openai_error(status, code, message, **headers):
    body = {"error": {"message": message, "type": code, "param": None, "code": code}}
    return Reply(status, body, {key.replace("_", "-"): value for key, value in headers.items()})


def anthropic_error(status, kind, message, **headers):
    body = {"type": "error", "error": {"type": kind, "message": message}}
    return Reply(status, body, {key.replace("_", "-"): value for key, value in headers.items()})
