"""The builtin runtime's tool-calling loop. Each tool call is a step."""

import json
import re
from contextlib import suppress
from typing import Any

from mustered.model.names import new_id
from mustered.model.runs import Failure, RunFailed
from mustered.model.times import instant
from mustered.runs import steering_requests
from mustered.runs.job import Job, OutOfSteps
from mustered.runtimes import builtin_requests, builtin_resuming
from mustered.runtimes.builtin_conversation import TOOLS_IMAGES, Conversation, byte_count, clipped, from_user
from mustered.runtimes.builtin_requests import Answer
from mustered.runtimes.models import calls, context_windows, prices
from mustered.runtimes.models.calls import Message, NoImages, TooLong
from mustered.store.state.calls import Entry
from mustered.store.state.runs import Said, well_formed

_CHARS_A_TOKEN = 3
_MOST_SUMMARY_WORDS = 1500
_ROOM_FOR_A_WORD = 50
"""A summary then takes about an eighth of the room."""
_WRAP_UP = "{left} tool calls are left. Wrap up now: comment what is done and what remains, then end the run."
_CUT_OFF = {"length": "its limit on tokens", "content_filter": "the provider's content filter"}
# litellm reports these endings as a plain stop.
_BROKEN_OFF = re.compile("error|malformed|unexpected|too_many|missing", re.IGNORECASE)
_NOT_CALLED = "(This call was not made, since the run had no steps left.)"
_SUMMARISE = """\
This conversation is getting too long, and your summary will take the place of your turns so far. Your briefing and \
what you were told stay. Call no tool now. In at most {words} words, write down what people asked for, what you have \
learned and decided, the files that you changed, what you ran and what it showed, what failed, and what is left."""


async def run(job: Job) -> None:
    tools = await job.ask(builtin_requests.list_tools)
    conversation, message = await _first_turn(job, tools)
    try:
        await _converse(job, conversation, tools, message)
    except OutOfSteps:
        await builtin_resuming.keep(job, conversation, tools)
        raise
    await builtin_resuming.keep(job, conversation, tools)


async def _first_turn(job: Job, tools: list[Message]) -> tuple[Conversation, Any]:
    if job.earlier:
        why = "its tools or its text have changed, or it has no room left"
        try:
            if conversation := await builtin_resuming.take_up(job, tools):
                return conversation, await _steered_turn(job, conversation, tools)
        except RunFailed as error:
            if error.failure is not Failure.ERROR:
                raise
            why = f"resuming failed: {str(error).rstrip('.')}"
        job = job.afresh(why)
    conversation = Conversation([[from_user(job.briefing, job.images)]], _room(calls.context_tokens(job), tools))
    return conversation, await _steered_turn(job, conversation, tools)


async def _converse(job: Job, conversation: Conversation, tools: list[Message], message: Any) -> None:
    limit, steps, warned = job.connection.steps or 0, 0, False
    while True:
        job.record(Said.MESSAGE, message.content or "")
        exchange: list[Message] = [
            json.loads(well_formed(json.dumps(message.model_dump(exclude_none=True), ensure_ascii=False)))
        ]
        if message.content or message.tool_calls:  # Providers refuse an empty message.
            conversation.exchanges.append(exchange)
        if not message.tool_calls:
            if not (told := await job.ask(steering_requests.before_ending, message.content or "")):
                job.report(reply=message.content or None)
                return
            if not told.through:  # Unseen words come with the next turn anyway.
                conversation.exchanges[-1].append(from_user(told.text))
            message = await _steered_turn(job, conversation, tools)
            continue
        images: list[str] = []
        finished = False
        for call in message.tool_calls:
            answer = Answer(_NOT_CALLED)
            if steps < limit:
                answer = await _call(job, call.function.name, call.function.arguments)
                steps += 1
                job.report(steps=steps, reached=instant(job.workspace.clock()))
            exchange.append({"role": "tool", "tool_call_id": call.id, "content": clipped(answer.text)})
            conversation.refusals += [call.id] * answer.passes_on_words
            images += answer.images
            finished = finished or answer.ends_run
        if finished:
            return
        if steps >= limit:
            raise OutOfSteps
        if images and conversation.sees_images:
            # Not every provider takes an image in a tool's result, but all take one from the user.
            exchange.append(from_user(TOOLS_IMAGES, tuple(images)))
        if limit - steps <= max(limit // 10, 3) and not warned:
            warned = True
            exchange.append(from_user(_WRAP_UP.format(left=limit - steps)))
            job.record(Said.NOTE, exchange[-1]["content"])
        message = await _steered_turn(job, conversation, tools)


async def _make_room(job: Job, conversation: Conversation, tools: list[Message]) -> None:
    """The summary is asked for at the end of the last request, which fitted and is still in the provider's cache."""
    if conversation.size() > conversation.room and len(conversation.exchanges) > 2:
        conversation.has_overflowed = True
        earlier = conversation.messages[: -len(conversation.exchanges[-1])]
        words = min(conversation.room // _ROOM_FOR_A_WORD, _MOST_SUMMARY_WORDS)
        with suppress(TooLong):
            response = await calls.complete(job, [*earlier, from_user(_SUMMARISE.format(words=words))], tools)
            _count(job, response, byte_count(earlier))
            choice = next(iter(response.choices), None)
            if choice and choice.message.content and not (choice.message.tool_calls or _fault_in(choice)):
                conversation.summarise(clipped(well_formed(choice.message.content), conversation.room // 4))
                job.record(Said.NOTE, f"It summarised its earlier turns, to make room:\n\n{conversation.summary}")
    conversation.fit()


async def _steered_turn(job: Job, conversation: Conversation, tools: list[Message]) -> Any:
    """What was written meanwhile counts as seen only once the model has answered a request that held it."""
    if unseen := await job.ask(steering_requests.waiting):
        conversation.exchanges[-1].append(from_user(unseen.text))
    message = await _next_turn(job, conversation, tools)
    await job.ask(steering_requests.confirm, unseen.through if unseen else "")
    return message


async def _next_turn(job: Job, conversation: Conversation, tools: list[Message]) -> Any:
    await job.ask(builtin_requests.check_budget)
    while True:
        await _make_room(job, conversation, tools)
        size = conversation.size()
        if conversation.window and size > conversation.room:
            note = f"The briefing and tools do not fit. {context_windows.advice(job, conversation.window)}"
            raise job.failure(Failure.ERROR, note)
        try:
            response = await calls.complete(job, conversation.messages, tools)
            _count(job, response, size)
            if not await _was_cut(job, conversation, tools, response.usage.prompt_tokens or 0):
                break
        except TooLong as error:
            conversation.room = size * 2 // 3
            await _make_room(job, conversation, tools)
            if conversation.size() >= size:
                note = f"The briefing and tools are too long for this model. Choose a larger one. {error}"
                raise job.failure(Failure.ERROR, note) from None
        except NoImages as error:
            if not conversation.sees_images:
                raise job.failure(Failure.ERROR, str(error)) from None
            conversation.drop_images()
    if not response.choices:
        raise RunFailed(Failure.ERROR, "The model gave no reply.")
    choice = response.choices[0]
    if fault := _fault_in(choice):
        job.record(Said.MESSAGE, choice.message.content or "")
        raise job.failure(Failure.ERROR, fault)
    return choice.message


def _room(tokens: int, tools: list[Message]) -> int:
    return tokens * _CHARS_A_TOKEN * 4 // 5 - byte_count(tools)


def _count(job: Job, response: Any, size: int) -> None:
    assert job.provider
    so_far, cost = job.current, prices.of_reply(response, job.connection.model or "", job.provider.base_url)
    tokens = (so_far.tokens or 0) + (response.usage.total_tokens or size // _CHARS_A_TOKEN)
    cached = (so_far.cached_tokens or 0) + prices.cached_tokens(response.usage)
    job.count(tokens, so_far.cost if cost is None else (so_far.cost or 0) + cost, cached)


async def _was_cut(job: Job, conversation: Conversation, tools: list[Message], read_tokens: int) -> bool:
    """Whether the model may have answered without its briefing. Such a reply is not acted on."""
    if conversation.window or not context_windows.may_drop(job):
        return False
    is_first, sent = len(conversation.exchanges) == 1, conversation.size(an_image=0) + byte_count(tools)
    told = await context_windows.of_ollama(job) if is_first else None
    if not (window := told or context_windows.implied(sent, read_tokens, is_first=is_first)):
        return False
    conversation.window, conversation.room = window, _room(window, tools)
    was_cut = conversation.size() > conversation.room
    if window < context_windows.ENOUGH and not (was_cut and is_first):  # Then the run's failure says so.
        job.record(Said.NOTE, context_windows.advice(job, window))
    return was_cut


def _fault_in(choice: Any) -> str | None:
    """The tool calls of such a reply are not made: one that was cut off can be valid JSON with half of its text."""
    native = (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason", "")
    if choice.finish_reason in _CUT_OFF or _BROKEN_OFF.search(native):
        return f"The model's reply was cut off by {_CUT_OFF.get(choice.finish_reason, f'a fault ({native})')}."
    refusal = getattr(choice.message, "refusal", None)
    return f"The model refused: {refusal}" if refusal else None


async def _call(job: Job, name: str, written: str) -> Answer:
    arguments = _arguments(written)
    job.record_call(call_id := new_id(), name, written if arguments is None else arguments)
    if arguments is None:
        answer = Answer("The arguments are not a JSON object.", failed=True)
    else:
        answer = await job.ask(builtin_requests.call_tool, name, arguments)
    pictures = tuple(url.partition(",")[2] for url in answer.images)
    job.enter(Entry(Said.TOOL_RESULT, answer.text, call_id, answer.failed, pictures=pictures))
    return answer


def _arguments(written: str) -> dict[str, Any] | None:
    try:
        arguments = json.loads(written or "{}")
    except ValueError:
        return None
    return arguments if isinstance(arguments, dict) else None
