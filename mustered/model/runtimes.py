"""The runtimes, and what each can do. Code asks for an ability, and never for a runtime by its name."""

from enum import StrEnum
from typing import Self

from mustered.model.frozen import frozen


@frozen
class Abilities:
    pulls_work: bool = False
    """Its client asks for each run. Otherwise the server starts it."""
    is_hosted: bool = False
    """The work happens in the server's or a worker's process, or in its children."""
    is_remote: bool = False
    """The server hands the run to a service elsewhere, which reports back at the public URL."""
    starts_a_program: bool = False
    """That finds its token in its environment, may be confined, and may leave processes behind."""
    has_own_shell: bool = False
    """It works in the run's folder without Mustered's file and shell tools."""
    calls_tools_directly: bool = False
    """It needs no token, and no client gives up on a slow call."""
    takes_images: bool = False
    """An item's attached images go along with the briefing."""
    spends_unchecked: bool = False
    """It reports what it has used without looking at the caps, so the dispatcher has to stop it."""
    asks_for: str | None = None
    """The secret that an operator gives to connect it."""
    way_back: str = "the receiver"
    """What to check when a remote run never reaches Mustered."""


class Runtime(StrEnum):
    MCP = "mcp", Abilities(pulls_work=True)
    BUILTIN = "builtin", Abilities(is_hosted=True, calls_tools_directly=True, takes_images=True)
    COMMAND = "command", Abilities(is_hosted=True, starts_a_program=True, has_own_shell=True, spends_unchecked=True)
    WEBHOOK = "webhook", Abilities(is_remote=True)
    CLAUDE_ROUTINE = (
        "claude-routine",
        Abilities(is_remote=True, asks_for="The routine's token", way_back="the routine's network access"),
    )

    abilities: Abilities

    def __new__(cls, name: str, *abilities: Abilities) -> Self:
        """`Runtime(name)` still looks a member up."""
        member = str.__new__(cls, name)
        member._value_, (member.abilities,) = name, abilities
        return member
