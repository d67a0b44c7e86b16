"""Which tools a run on an item is shown. A model pays for each on every turn, and reaches the rest through two more."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from mcp import types

from mustered.model.errors import Invalid
from mustered.model.frozen import frozen
from mustered.rules.run_roles import Moment, moment_of
from mustered.runs import queue
from mustered.runs.tools import tool_arguments
from mustered.store.session import Session
from mustered.store.state.repositories import REPOSITORIES
from mustered.tracker.reviews import open_threads

USE_TOOL, TOOL_HELP = "use_tool", "tool_help"

_ALWAYS = "get_item update_item comment ask end_run"
_READING = "list_files read_file search_files run_command"
_BROWSING = "start_app browser_open browser_read browser_click browser_type browser_screenshot"
_LISTED = {
    Moment.PLAN: f"{_READING} search create_task link_items",
    Moment.DESIGN: f"{_READING} create_task set_value finish_task",
    Moment.BUILD: f"{_READING} write_file edit_file update_branch get_repository_token finish_task",
    Moment.REVIEW: f"{_READING} get_pull_request finish_review",
    Moment.TEST: f"{_READING} {_BROWSING} create_task link_items finish_task",
    Moment.WRAP_UP: "read_file run_command start_app browser_open create_task verify open_release finish_task",
    Moment.ANSWER: f"{_READING} search list_items get_pull_request",
}
_FOR_THREADS = {"finish_task": "replies", "finish_review": "comments"}
_NAME = {"name": {"type": "string"}}
_HELP = types.Tool(
    name=TOOL_HELP,
    description="Show a tool's arguments.",
    input_schema={"type": "object", "properties": _NAME, "required": ["name"]},
    annotations=types.ToolAnnotations(read_only_hint=True),
)


@frozen
class Work:
    moment: Moment
    has_threads: bool
    """Or may come to have some. A builder's list is the same before and after a review, so that its run can resume."""


def work_of(session: Session) -> Work | None:
    """A routine or a chat may ask for anything, so it has none."""
    run = session.current_run
    if not (item := queue.item_of(session, run) if run and run.item_id else None):
        return None
    moment = moment_of(session.view, session.actor, item)
    builds_code = moment is Moment.BUILD and REPOSITORIES.get(session.state, item.board)
    return Work(moment, bool(builds_code or open_threads.pull_of(session, item)))


def shortened(tools: list[types.Tool], work: Work) -> list[types.Tool]:
    """They keep their order, so that a provider can cache the list."""
    wanted = f"{_ALWAYS} {_LISTED[work.moment]}".split()
    if not work.has_threads:
        tools = without_threads(tools)
    elif work.moment is Moment.ANSWER:
        wanted.append("comment_on_code")
    rest = " ".join(tool.name for tool in tools if tool.name not in wanted)
    # Some providers refuse an object whose keys are not declared, so the arguments come as text.
    properties = _NAME | {"arguments": {"type": "string", "description": "A JSON object."}}
    schema = {"type": "object", "properties": properties, "required": ["name"]}
    use = types.Tool(name=USE_TOOL, description=f"Call one of your other tools: {rest}", input_schema=schema)
    return [*(tool for tool in tools if tool.name in wanted), _HELP, use]


def without_threads(tools: list[types.Tool]) -> list[types.Tool]:
    return [_without(tool, _FOR_THREADS[tool.name]) if tool.name in _FOR_THREADS else tool for tool in tools]


def _without(tool: types.Tool, argument: str) -> types.Tool:
    properties = {name: about for name, about in tool.input_schema["properties"].items() if name != argument}
    return tool.model_copy(update={"input_schema": tool.input_schema | {"properties": properties}})


def named_in(arguments: Mapping[str, Any]) -> str:
    if not isinstance(name := arguments.get("name"), str) or not name.strip():
        raise Invalid("give the tool's `name`")
    return name.strip().removeprefix("mcp__mustered__")  # As Claude Code shows the listed ones.


def arguments_in(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Of the call that `use_tool` stands for. Some models put them beside the tool's name."""
    inner = arguments.get("arguments")
    if isinstance(inner, str):
        with suppress(ValueError, RecursionError):
            inner = json.loads(inner)
    if not (isinstance(inner, dict) or tool_arguments.is_filler(inner)):
        raise Invalid("`arguments` is not a JSON object")
    beside = {key: value for key, value in arguments.items() if key not in ("name", "arguments")}
    return beside | (inner if isinstance(inner, dict) else {})


def usage(tool: types.Tool) -> str:
    required, lines = tool.input_schema.get("required", ()), [f"{tool.name}: {tool.description}"]
    for name, about in tool.input_schema.get("properties", {}).items():
        kind = f"{about.get('type', 'any')}{', required' * (name in required)}"
        lines.append(f"- {name} ({kind}) {about.get('description', '')}".rstrip())
    return "\n".join(lines)
