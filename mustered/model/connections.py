"""How agents get work and what they may reach. Only an operator sets these, and only in the server's state."""

from dataclasses import field
from enum import StrEnum
from typing import Any

from mustered.model.frozen import frozen
from mustered.model.runs import Failure
from mustered.model.runtimes import Abilities, Runtime

WRITABLE = ":rw"
"""Ends the path of a folder that a confined command may write to."""


class ProviderKind(StrEnum):
    ANTHROPIC = "anthropic"
    OPENAI = "openai"
    GEMINI = "gemini"
    XAI = "xai"
    OPENAI_COMPATIBLE = "openai-compatible"


class Preset(StrEnum):
    PLAIN = "plain"
    CLAUDE = "claude"
    CODEX = "codex"
    ACP = "acp"


class ToolMode(StrEnum):
    ON = "on"
    OFF = "off"
    ASK = "ask"

    @property
    def strictness(self) -> int:
        return (ToolMode.ON, ToolMode.ASK, ToolMode.OFF).index(self)


_OWN_URLS = {
    ProviderKind.ANTHROPIC: "https://api.anthropic.com",
    ProviderKind.OPENAI: "https://api.openai.com/v1",
    ProviderKind.GEMINI: "https://generativelanguage.googleapis.com/v1beta",
    ProviderKind.XAI: "https://api.x.ai/v1",
}


@frozen
class Provider:
    name: str
    kind: ProviderKind
    url: str | None = None

    @property
    def base_url(self) -> str:
        """Always named, so that a variable such as OPENAI_BASE_URL cannot send a key where no operator chose."""
        return self.url or _OWN_URLS[self.kind]


@frozen
class Connection:
    runtime: Runtime
    provider: str | None = None
    model: str | None = None
    steps: int | None = None
    preset: Preset | None = None
    command: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    """Names of the server's environment variables that the command gets too."""
    url: str | None = None
    confined: bool = False
    """The command runs in the sandbox, or not at all."""
    folders: tuple[str, ...] = ()
    """What a confined command may also read."""
    hosts: tuple[str, ...] = ()
    """What a confined command may also reach."""
    by_operator: bool = False
    """False for an MCP client that connected itself by asking for work."""
    parallel: int = 1
    """How many runs the agent may have at once."""
    fallback: int | None = None
    """Its number among the agent's fallbacks, which are tried from the lowest. None for the first connection."""

    @property
    def source(self) -> str:
        """What serves its runs. Receipts have this, so it is never a path or a URL."""
        return self.provider or (self.command[0].rpartition("/")[2] if self.command else self.runtime.value)

    @property
    def label(self) -> str:
        return f"{self.model} on {self.source}" if self.model else self.source

    def named_for(self, handle: str) -> str:
        return f"{handle}'s fallback {self.fallback}" if self.fallback else handle

    @property
    def abilities(self) -> Abilities:
        return self.runtime.abilities

    @property
    def runs_a_model(self) -> bool:
        """As a coding CLI does. A plain command or a client elsewhere may be any program."""
        return self.preset not in (None, Preset.PLAIN)

    @property
    def is_unconfined(self) -> bool:
        return self.abilities.starts_a_program and not self.confined


@frozen
class AgentMode:
    agent_id: str
    mode: ToolMode


@frozen
class ConnectorTool:
    name: str
    description: str
    schema: dict[str, Any]
    mode: ToolMode
    declared_safe: bool
    exceptions: tuple[AgentMode, ...] = ()
    """The agents for which `mode` does not hold."""

    def mode_for(self, agent_id: str) -> ToolMode:
        return next((own.mode for own in self.exceptions if own.agent_id == agent_id), self.mode)


@frozen
class Connector:
    name: str
    url: str
    board: str | None = None
    agent_id: str | None = None
    header: str | None = None
    oauth: bool = False
    enabled_for: tuple[str, ...] = ()
    """The ids of the agents that it is switched on for."""
    tools: tuple[ConnectorTool, ...] = ()


@frozen
class Pause:
    reason: str
    until: str | None = None
    item_id: str | None = None
    """A task whose closing lifts the pause."""
    by_person: bool = False
    failure: Failure | None = None
    """What set it, if a run's failure did."""
    provider: str | None = None
    """One whose key was refused. Changing that provider lifts the pause."""


@frozen
class Limits:
    """An operator sets these; mustered.yml can only lower them. A day is the last 24 hours."""

    concurrent_runs: int = field(
        default=3, metadata={"doc": "Runs that the server, or all its workers, host at a time."}
    )
    concurrent_checks: int = field(default=4, metadata={"doc": "Merge results that are checked at a time."})
    concurrent_previews: int = field(default=3, metadata={"doc": "Previews of pull requests that run at a time."})
    preview_idle_minutes: int = field(default=30, metadata={"doc": "How long a preview runs while nobody uses it."})
    run_minutes: int = field(default=45, metadata={"doc": "The length of one run."})
    item_runs_per_hour: int = field(default=10, metadata={"doc": "Runs of one agent on one item."})
    daily_runs: int = field(default=100, metadata={"doc": "Runs of the organization."})
    daily_tokens: int = field(default=100_000_000, metadata={"doc": "Tokens of the organization."})
    daily_dollars: float = field(default=25.0, metadata={"doc": "Known cost of the organization."})
    agent_daily_runs: int = field(default=50, metadata={"doc": "Runs of one agent."})
    agent_daily_tokens: int = field(default=60_000_000, metadata={"doc": "Tokens of one agent."})
    agent_daily_dollars: float = field(default=20.0, metadata={"doc": "Known cost of one agent."})
    rounds_without_person: int = field(default=12, metadata={"doc": "Runs on one item with no person involved."})
    items_without_person: int = field(default=25, metadata={"doc": "Items worked on from one change by a person."})
    failures_in_a_row: int = field(default=3, metadata={"doc": "Failed runs that pause an agent."})
