"""A tool's result: as JSON for a program, or as text for a model, which pays for each escape and each empty field."""

from itertools import accumulate

from mcp import types
from pydantic_core import to_json

from mustered.registry.action import Action, Json
from mustered.store.session import Session
from mustered.store.state import agent_connections, runs

_COMMENT_CHARS = 20_000
_LONG_TEXTS = ("text", "output", "diff", "entries", "briefing", "markdown")
_EMPTY: tuple[object, ...] = (None, "", [], {})
_OF_A_WRITE = "ref status state assignee hold needs waiting_on warning problems proposal"
"""What the rules may have made of an item. The caller knows the rest."""
_UNSAID = {
    "item": "name path board version comment_count task_count tasks_done",
    "pull": "title head opened is_release refs commit_count review",
}
_FLAGS = ("more", "is_cut")
"""They are news only when they are true."""


def is_for_a_model(session: Session) -> bool:
    """Where Mustered itself has connected the caller's model to the tools."""
    run = runs.get(session.state, session.caller.run_id)
    connection = agent_connections.of_run(session.state, run) if run else None
    return bool(connection and connection.runs_a_model)


def bounded(action: Action, result: Json) -> Json:
    """An agent pays for every reply. A write does not echo the texts, and an item holds only its newest comments."""
    if "comments" not in result:
        return result
    if action.method != "GET":
        return {key: value for key, value in result.items() if key not in ("description", "comments")}
    sizes = accumulate(len(comment["body"]) for comment in reversed(result["comments"]))
    return result | {"comments": result["comments"][-max(sum(size <= _COMMENT_CHARS for size in sizes), 1) :]}


def as_json(value: Json, *, is_error: bool = False) -> types.CallToolResult:
    image = _taken_image(value)
    text = types.TextContent(text=to_json(value).decode())
    if image:  # Given structured content too, some clients show the model only that.
        return types.CallToolResult(content=[text, *image])
    return types.CallToolResult(content=[text], structured_content=value, is_error=is_error)


def as_text(action: Action, value: Json) -> types.CallToolResult:
    """A line of JSON with the fields that hold something, and then the result's long text as it is."""
    image = _taken_image(value)
    if action.name == "end_run":
        text = "Your run is over."
    elif "message" in value and value.keys().isdisjoint(("proposal", "records")):  # It says what the other fields do.
        text = "\n\n".join(filter(None, (value["message"], value.get("advice"))))
    else:
        if action.method != "GET" and _kind(value) == "item":
            value = {key: value.get(key) for key in _OF_A_WRITE.split()}
        elif action.method != "GET" and "text" in value and "url" not in value:  # Guidelines or a playbook, as written.
            value = value | {"text": None}
        name = next((name for name in _LONG_TEXTS if value.get(name)), None)
        long = value.pop(name, "")
        facts = _trimmed(value) | ({"run": None} if action.waits and not value["run"] else {})
        text = "\n".join([to_json(facts).decode(), *(long if isinstance(long, list) else [long] * bool(long))])
    return types.CallToolResult(content=[types.TextContent(text=text), *image])


def _taken_image(value: Json) -> list[types.ImageContent]:
    """A result's `image`, in base64, goes to the model as one."""
    image, kind = value.pop("image", None), value.pop("image_type", "")
    return [types.ImageContent(data=image, mime_type=kind)] if image else []


def _kind(value: Json) -> str:
    return "item" if "handed_off_by" in value else "pull" if "is_release" in value else ""


def _trimmed(value: Json) -> Json:
    if isinstance(value, list):
        return [_trimmed(each) for each in value]
    if not isinstance(value, dict):
        return value
    unsaid = (*_UNSAID.get(_kind(value), "").split(), *(flag for flag in _FLAGS if not value.get(flag)))
    return {key: _trimmed(each) for key, each in value.items() if each not in _EMPTY and key not in unsaid}
