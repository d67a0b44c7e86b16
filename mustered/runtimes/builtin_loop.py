"""The builtin runtime's tool-calling loop. Each tool call is a step."""

import json
import re
from dataclasses import dataclass
from typing import Any

from mustered.model.runs import Failure, RunFailed
from mustered.model.times import instant
from mustered.runs.job import Job, OutOfSteps
from mustered.runtimes import builtin_requests
from mustered.runtimes.builtin_requests import Answer
from mustered.runtimes.models import calls, context_windows, prices
from mustered.runtimes.models.calls import Message, NoImages, TooLong
from mustered.store.state.runs import Said, well_formed

_RESULT_CHARS = 30_000
_CHARS_A_TOKEN = 3
_IMAGE_CHARS = 5000
_LEAST_RESULT_CHARS = 500
_WRAP_UP = "{left} tool calls are left. Wrap up now: comment what is done and what remains, then end the run."
_CUT_OFF = {"length": "its limit on tokens", "content_filter": "the provider's content filter"}
# litellm reports these endings as a plain stop.
_BROKEN_OFF = re.compile("error|malformed|unexpected|too_many|missing", re.IGNORECASE)
_DROPPED = "(This result was dropped to make room. Call the tool again if you need it.)"


@dataclass
class Conversation:
    """The briefing, then one exchange for each of the model's turns."""

    exchanges: list[list[Message]]
    room: int
    """In bytes, which keep closer to tokens across scripts than characters do."""
    sees_images: bool = True
    window: int | None = None
    """The tokens that the server was found to read, where it would drop the rest in silence."""

    @property
    def messages(self) -> list[Message]:
        return [message for exchange in self.exchanges for message in exchange]

    def size(self, an_image: int = _IMAGE_CHARS) -> int:
        return sum(
            sum(_bytes(part["text"]) if "text" in part else an_image for part in m["content"])
            if isinstance(m.get("content"), list)
            else _bytes(m)
            for m in self.messages
        )

    def fit(self) -> None:
        """Old results go first, then whole old turns, then the ends of the latest results. The briefing stays."""
        if self.size() > self.room:
            self._drop_thinking()
        for message in (message for exchange in self.exchanges[1:-1] for message in exchange[1:]):
            if self.size() <= self.room:
                return
            message["content"] = _DROPPED
        while self.size() > self.room and len(self.exchanges) > 2:
            del self.exchanges[1]
        results = [message for message in self.exchanges[-1] if message["role"] == "tool"]
        longest = _RESULT_CHARS
        while self.size() > self.room and (longest := longest * 3 // 4) >= _LEAST_RESULT_CHARS:
            for result in results:
                result["content"] = _for_the_model(result["content"], longest)

    def drop_images(self) -> None:
        self.sees_images = False
        self._drop_thinking()
        for message in self.messages:
            if isinstance(message.get("content"), list):
                message["content"] = " ".join(
                    part.get("text", "(An image that you cannot see.)") for part in message["content"]
                )

    def _drop_thinking(self) -> None:
        """Claude's thinking is signed with all that came before it, and is refused once any of that changes."""
        for message in self.messages:
            message.pop("thinking_blocks", None)
            message.get("provider_specific_fields", {}).pop("thinking_blocks", None)


async def run(job: Job) -> None:
    tools, limit = await job.ask(builtin_requests.list_tools), job.connection.steps or 0
    conversation = Conversation([[_from_user(job.briefing, job.images)]], _room(calls.context_tokens(job), tools))
    steps, warned = 0, False
    while True:
        await job.ask(builtin_requests.check_budget)
        message = await _next_turn(job, conversation, tools)
        job.record(Said.MESSAGE, message.content or "")
        if not message.tool_calls:
            job.report(reply=message.content or None)
            return
        exchange: list[Message] = [
            json.loads(well_formed(json.dumps(message.model_dump(exclude_none=True), ensure_ascii=False)))
        ]
        images: list[str] = []
        finished = False
        for call in message.tool_calls[: limit - steps]:
            answer = await _call(job, call.function.name, call.function.arguments)
            steps += 1
            job.report(steps=steps, reached=instant(job.workspace.clock()))
            exchange.append({"role": "tool", "tool_call_id": call.id, "content": _for_the_model(answer.text)})
            images += answer.images
            finished = finished or answer.ends_run
        if finished:
            return
        if steps >= limit:
            raise OutOfSteps
        if images and conversation.sees_images:
            # Not every provider takes an image in a tool's result, but all take one from the user.
            exchange.append(_from_user("The images that those tools returned:", tuple(images)))
        if limit - steps <= max(limit // 10, 3) and not warned:
            warned = True
            exchange.append(_from_user(_WRAP_UP.format(left=limit - steps), ()))
            job.record(Said.NOTE, exchange[-1]["content"])
        conversation.exchanges.append(exchange)


async def _next_turn(job: Job, conversation: Conversation, tools: list[Message]) -> Any:
    while True:
        conversation.fit()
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
            conversation.fit()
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
    return tokens * _CHARS_A_TOKEN * 4 // 5 - _bytes(tools)


def _bytes(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _count(job: Job, response: Any, size: int) -> None:
    assert job.provider
    so_far, cost = job.current, prices.of_reply(response, job.connection.model or "", job.provider.base_url)
    tokens = (so_far.tokens or 0) + (response.usage.total_tokens or size // _CHARS_A_TOKEN)
    job.report(tokens=tokens, cost=so_far.cost if cost is None else (so_far.cost or 0) + cost)


async def _was_cut(job: Job, conversation: Conversation, tools: list[Message], read_tokens: int) -> bool:
    """Whether the model may have answered without its briefing. Such a reply is not acted on."""
    if conversation.window or not context_windows.may_drop(job):
        return False
    is_first, sent = len(conversation.exchanges) == 1, conversation.size(an_image=0) + _bytes(tools)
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
    job.record(Said.TOOL_CALL, f"{name} {written}")
    arguments = _arguments(written)
    if arguments is None:
        answer = Answer("The arguments are not a JSON object.")
    else:
        answer = await job.ask(builtin_requests.call_tool, name, arguments)
    job.record(Said.TOOL_RESULT, answer.text)
    return answer


def _arguments(written: str) -> dict[str, Any] | None:
    try:
        arguments = json.loads(written or "{}")
    except ValueError:
        return None
    return arguments if isinstance(arguments, dict) else None


def _for_the_model(text: str, longest: int = _RESULT_CHARS) -> str:
    return text if len(text) <= longest else f"{text[:longest]}\n(Cut: the result is too long. Ask for less.)"


def _from_user(text: str, images: tuple[str, ...]) -> Message:
    parts = [{"type": "text", "text": text}, *({"type": "image_url", "image_url": {"url": url}} for url in images)]
    return {"role": "user", "content": parts if images else text}
