"""What the builtin loop needs the board for. A job has these answered on the server, wherever it runs."""

import asyncio
import json
from collections.abc import Callable, Mapping
from typing import Any

from mcp import types

from mustered.model.errors import UnseenWords
from mustered.model.frozen import frozen
from mustered.registry.action import Action, Json
from mustered.rules.wakeups import move_ends_run
from mustered.runs import conversations, limits
from mustered.runs.job import Job, OverBudget
from mustered.runs.tools import tool_arguments, tool_lists
from mustered.runs.tools.toolbox import NoSuchTool, Toolbox
from mustered.runtimes.models import wait_requests
from mustered.store.disk.wait_limits import unless_cancelled
from mustered.store.session import Caller, Session
from mustered.store.state.runs import well_formed


@frozen
class Answer:
    text: str
    images: tuple[str, ...] = ()
    """As data URLs."""
    ends_run: bool = False
    passes_on_words: bool = False
    """It refuses the call with something that the run had not seen."""
    failed: bool = False


async def list_tools(job: Job) -> list[Json]:
    # MCP lets a tool without arguments leave out `properties`, and OpenAI then refuses the whole request.
    functions: Json = (
        {"name": tool.name, "description": tool.description, "parameters": {"properties": {}} | tool.input_schema}
        for tool in await _toolbox(job).list()
    )
    return [{"type": "function", "function": function} for function in functions]


async def call_tool(job: Job, name: str, arguments: dict[str, Any]) -> Answer:
    try:
        result = await _toolbox(job).call(name, arguments)
    except NoSuchTool as error:
        return Answer(well_formed(f"{error.message} ({error.hint})"), failed=True)
    parts = map(_text_of, result.content)
    return Answer(
        job.mask.stored(well_formed("\n".join(parts) or json.dumps(result.structured_content))),
        tuple(f"data:{c.mime_type};base64,{c.data}" for c in result.content if isinstance(c, types.ImageContent)),
        await _ended_the_run(job, name, arguments, result),
        _passes_on_words(result),
        bool(result.is_error),
    )


async def check_budget(job: Job) -> None:
    if job.unsaved.values:
        raise OverBudget("the server could not record what it spent")
    if hold := await job.in_session(lambda session: limits.spent(session, job.run, starting=False)):
        raise OverBudget(hold.text)


ALL: dict[str, Callable[..., Any]] = {request.__name__: request for request in (list_tools, call_tool, check_budget)}
ALL |= conversations.REQUESTS
ALL |= wait_requests.REQUESTS


def _text_of(part: types.ContentBlock) -> str:
    match part:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return f"{part.name}: {part.uri}"
    return f"({part.type})"


def _passes_on_words(result: types.CallToolResult) -> bool:
    match result.structured_content:
        case {"error": {"code": UnseenWords.code}}:
            return bool(result.is_error)
    return False


def _toolbox(job: Job) -> Toolbox:
    async def perform(action: Action, caller: Caller, arguments: Mapping[str, Any]) -> Json:
        return await unless_cancelled(asyncio.to_thread(action.perform, job.workspace, caller, arguments))

    caller = Caller(job.run.agent, job.run.agent_id, run_id=job.run.id)
    return Toolbox(job.catalog, perform, job.workspace, caller, wants_text=True)


async def _ended_the_run(job: Job, name: str, arguments: dict[str, Any], result: types.CallToolResult) -> bool:
    """The daemon would see this a moment later, after another call to the model had been paid for."""
    if result.is_error:
        return False
    if name == tool_lists.USE_TOOL:
        name, arguments = tool_lists.named_in(arguments), tool_lists.arguments_in(arguments)
    if name != "update_item":
        return name in ("end_run", "finish_task", "finish_review")
    arguments = tool_arguments.meant(job.catalog[name], arguments)
    if not arguments.get("status") or arguments.get("propose"):
        return False

    def is_over(session: Session) -> bool:
        moved = session.view.item(arguments["ref"])
        return moved.id == job.run.item_id and move_ends_run(session.view, moved, moved.status, job.run.agent)

    return await job.in_session(is_over)
