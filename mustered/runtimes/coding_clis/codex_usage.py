"""What Codex has used so far. Its events say that only when it finishes, but its log can say it after each call."""

import re
from dataclasses import dataclass, field

from mustered.model.connections import Connection
from mustered.model.frozen import frozen
from mustered.runtimes.coding_clis import logins, vendors

_TARGET = "codex_otel.trace_safe"
"""These lines hold counts and names, and nothing that was said."""
_USUAL_FILTER = "error,opentelemetry_sdk=off,opentelemetry_otlp=off"
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_FIELD = re.compile(r'([\w.]+)="?([^\s"]*)')


@frozen
class Used:
    tokens: int = 0
    cached: int = 0
    cost: float | None = None
    """A ChatGPT plan is not charged by the token, so it has none."""

    def __add__(self, more: "Used") -> "Used":
        return Used(self.tokens + more.tokens, self.cached + more.cached, (self.cost or 0) + (more.cost or 0) or None)


def log_filter(chosen: str | None) -> str:
    return f"{chosen or _USUAL_FILTER},{_TARGET}=info"


@dataclass
class Meter:
    connection: Connection
    first_tokens: int = 0
    last_tokens: int = 0
    _thread: str | None = None
    """The one that made the first call, and so is no subagent's."""
    _logged: Used = field(default_factory=Used)
    _at_the_end: Used = field(default_factory=Used)
    _has_own_key: bool = False
    """Another provider's key pays, even where Codex is also logged in to ChatGPT."""

    @property
    def used(self) -> Used:
        """The log also has what its subagents used, so it wins unless it is behind."""
        return self._logged if self._logged.tokens >= self._at_the_end.tokens else self._at_the_end

    def read(self, line: str) -> bool:
        """Whether it is a line of that log."""
        _, target, rest = _COLOUR.sub("", line).partition(f" {_TARGET}: ")
        fields = dict(_FIELD.findall(rest))
        self._has_own_key |= fields.get("auth.env_provider_key_present") == "true"
        texts = (fields.get(f"{kind}_token_count", "") for kind in ("input", "output", "cached"))
        counts = [int(text) if text.isdecimal() else 0 for text in texts]
        # A request that writes nothing only warms a connection up, and Codex leaves it out of its own total.
        if fields.get("event.kind") == "response.completed" and counts[1]:
            is_paid = self._has_own_key or fields.get("auth_mode", "").lower() != "chatgpt"
            self._logged += (call := _priced(fields.get("model", ""), counts, is_paid))
            self._thread = self._thread or fields.get("conversation.id")
            if self._thread == fields.get("conversation.id"):
                self.first_tokens, self.last_tokens = self.first_tokens or counts[0], call.tokens
        return bool(target)

    def finish(self, usage: dict[str, int]) -> None:
        """For a Codex that keeps no such log."""
        if vendor := vendors.of(self.connection):
            key = vendors.is_given_a_key(self.connection) or logins.lendable(vendor, vendor.login).get("OPENAI_API_KEY")
            model = self.connection.model or logins.lendable(vendor, "config.toml").get("model") or vendor.name
            counts = [usage["input_tokens"], usage["output_tokens"], usage.get("cached_input_tokens", 0)]
            self._at_the_end = _priced(str(model), counts, bool(key))


def _priced(model: str, counts: list[int], is_paid: bool) -> Used:
    from mustered.runtimes.models import prices

    read, written, cached = counts
    return Used(read + written, cached, prices.of_tokens(model, read, written, cached) if is_paid else None)
