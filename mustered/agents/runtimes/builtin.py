"""The builtin runtime: a tool-calling loop. Each tool call is a step."""

import json
import re
from dataclasses import dataclass
from typing import Any

from mustered.agents.runtimes import models, requests
from mustered.agents.runtimes.job import Job, OutOfSteps
from mustered.agents.runtimes.models import Message, NoImages, TooLong
from mustered.agents.runtimes.requests import Answer
from mustered.model.runs import Failure, RunFailed
from mustered.model.times import instant
from mustered.store.runs import Said, well_formed

_RESULT_CHARS = 30_000
_CHARS_A_TOKEN = 3
_IMAGE_CHARS = 5000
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
    """In characters."""
    sees_images: bool = True

    @property
    def messages(self) -> list[Message]:
        return [message for exchange in self.exchanges for message in exchange]

    def size(self) -> int:
        return sum(
            sum(len(part.get("text", "")) or _IMAGE_CHARS for part in m["content"])
            if isinstance(m.get("content"), list)
            else len(json.dumps(m))
            for m in self.messages
        )

    def fit(self) -> None:
        """Old results go first, then whole old turns. The briefing and the latest turn stay."""
        if self.size() > self.room:
            self._drop_thinking()
        for message in (message for exchange in self.exchanges[1:-1] for message in exchange[1:]):
            if self.size() <= self.room:
                return
            message["content"] = _DROPPED
        while self.size() > self.room and len(self.exchanges) > 2:
            del self.exchanges[1]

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
    tools, limit = await job.ask(requests.list_tools), job.connection.steps or 0
    room = models.context_tokens(job) * _CHARS_A_TOKEN * 4 // 5 - len(json.dumps(tools))
    conversation = Conversation([[_from_user(job.briefing, job.images)]], room)
    steps, warned = 0, False
    while True:
        await job.ask(requests.check_budget)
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
        try:
            response = await models.complete(job, conversation.messages, tools)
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
    so_far, cost = job.current, models.cost_of(response)
    tokens = (so_far.tokens or 0) + (response.usage.total_tokens or size // _CHARS_A_TOKEN)
    job.report(tokens=tokens, cost=so_far.cost if cost is None else (so_far.cost or 0) + cost)
    if not response.choices:
        raise RunFailed(Failure.ERROR, "The model gave no reply.")
    choice = response.choices[0]
    if fault := _fault_in(choice):
        job.record(Said.MESSAGE, choice.message.content or "")
        raise job.failure(Failure.ERROR, fault)
    return choice.message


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
        answer = await job.ask(requests.call_tool, name, arguments)
    job.record(Said.TOOL_RESULT, answer.text)
    return answer


def _arguments(written: str) -> dict[str, Any] | None:
    try:
        arguments = json.loads(written or "{}")
    except ValueError:
        return None
    return arguments if isinstance(arguments, dict) else None


def _for_the_model(text: str) -> str:
    return (
        text if len(text) <= _RESULT_CHARS else f"{text[:_RESULT_CHARS]}\n(Cut: the result is too long. Ask for less.)"
    )


def _from_user(text: str, images: tuple[str, ...]) -> Message:
    parts = [{"type": "text", "text": text}, *({"type": "image_url", "image_url": {"url": url}} for url in images)]
    return {"role": "user", "content": parts if images else text}
