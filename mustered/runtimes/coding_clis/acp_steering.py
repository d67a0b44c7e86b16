"""Steering an ACP agent: within its turn where it offers `_session/steering`, and otherwise with another prompt."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

import acp

from mustered.model.errors import MusteredError
from mustered.runs import steering_requests
from mustered.runs.job import Job
from mustered.tracker.unseen_words import Unseen

_LOOK_SECONDS = 1
"""The agent does not wait between its steps, so the text has to be there before a tool ends."""


@dataclass
class Steering:
    job: Job
    _given: Unseen | None = None
    _is_in_a_request: bool = False
    """What was given has gone to the model, so its next words come of having read that."""
    _open_tools: set[str] = field(default_factory=set)
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def heard_the_model(self, calling: str | None = None) -> None:
        if calling:
            self._open_tools.add(calling)
        if self._is_in_a_request:
            await self._confirm()

    def tool_ended(self, call: str) -> None:
        self._open_tools.discard(call)
        self._is_in_a_request = bool(self._given) and not self._open_tools

    async def during_a_turn(self, agent: Any, session_id: str) -> None:
        """Until it is cancelled."""
        job = self.job
        try:
            await job.ask(steering_requests.deliver_by_runtime)
            while True:
                await asyncio.sleep(_LOOK_SECONDS)
                async with self._turn:
                    if not self._given and (found := await job.ask(steering_requests.waiting)):
                        prompt = [{"type": "text", "text": found.text}]
                        # Without this, an agent whose turn has just ended would start one that nobody waits for.
                        meta = {"steering": {"idleBehavior": "promptRequired"}}
                        asked = {"sessionId": session_id, "prompt": prompt, "_meta": meta}
                        if (await agent.ext_method("session/steering", asked) or {}).get("outcome") == "injected":
                            self._given, self._is_in_a_request = found, False
        except acp.RequestError:
            await job.ask(steering_requests.deliver_by_runtime, False)
        except (MusteredError, ConnectionError):
            return  # The run or the agent has ended.

    async def after_a_turn(self, last_words: str, steerer: asyncio.Task[None] | None) -> str | None:
        """The next prompt, if the model may not stop yet. A turn ends only once it has had all that was injected."""
        async with self._turn:
            if steerer:
                steerer.cancel()
        await self._confirm()
        self._given = await self.job.ask(steering_requests.before_ending, last_words)
        self._is_in_a_request = True
        return self._given.text if self._given else None

    async def _confirm(self) -> None:
        if given := self._given:
            await self.job.ask(steering_requests.confirm, given.through)
            if self._given is given:
                self._given = None
