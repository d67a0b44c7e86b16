"""Keeping the builtin loop's conversation as a run ends, and taking it up in the next."""

import json
from contextlib import suppress
from hashlib import sha256

from mustered.model.errors import MusteredError
from mustered.runs import conversations
from mustered.runs.job import Job
from mustered.runtimes.builtin_conversation import Conversation, byte_count, from_user
from mustered.runtimes.models.calls import Message


async def keep(job: Job, conversation: Conversation, tools: list[Message]) -> None:
    if conversation.has_overflowed or not job.run.item_id:
        return
    text = json.dumps(vars(conversation))
    opening = Conversation(conversation.exchanges[:1], conversation.room)
    sizes = ((each.size() + byte_count(tools)) // conversations.BYTES_A_TOKEN for each in (opening, conversation))
    if len(text) <= conversations.MOST_CHARS:
        with suppress(MusteredError):  # A worker's run was ended from outside.
            await job.ask(conversations.keep, _handle(job, tools, text), *sizes, text)


async def take_up(job: Job, tools: list[Message]) -> Conversation | None:
    """None if the model would not be sent the very same bytes again, as when a secret was masked in them."""
    assert job.earlier
    text = await job.ask(conversations.kept_text)
    if _handle(job, tools, text) != job.earlier.handle:
        return None
    conversation = Conversation(**json.loads(text))
    new_images = tuple(url for url in job.images if conversation.sees_images and url not in text)
    conversation.exchanges[-1].append(from_user(job.earlier.follow_up, new_images))
    return conversation if conversation.size() <= conversation.room else None


def _handle(job: Job, tools: list[Message], text: str) -> str:
    return sha256(json.dumps([job.connection.provider, job.connection.model, tools, text]).encode()).hexdigest()
