"""A prompt that is pinned to an agent and a trigger."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Routine:
    name: str
    prompt: str
