"""What each known coding CLI needs in order to stay logged in, and where its provider is."""

import os
from collections.abc import Mapping
from pathlib import Path

from mustered.model.connections import Connection, Preset
from mustered.model.frozen import frozen

PROVIDER_SETTINGS = (
    *("ANTHROPIC_", "CLAUDE_", "AWS_REGION", "AWS_BEARER_TOKEN_BEDROCK", "CLOUD_ML_", "VERTEX_"),
    *("API_TIMEOUT_", "BASH_", "MAX_", "DISABLE_"),
)
"""How the variables start that are copied from a CLI's settings. People keep other services' tokens there too."""


@frozen
class Vendor:
    name: str
    """A word in its program's name."""
    folder: str
    """Under the home folder."""
    login: str
    """The file in it that holds its tokens."""
    files: Mapping[str, tuple[str, ...] | None]
    """What is copied: the top-level keys of each file, or all of them."""
    hosts: tuple[str, ...] = ()
    variable: str = ""
    """Moves its folder."""
    keys: tuple[str, ...] = ()
    """How the variables that hold its provider's keys start."""

    def source(self, file: str) -> Path:
        if moved := os.environ.get(self.variable):
            return Path(moved, file)
        return Path.home() / file if file == ".claude.json" else Path.home() / self.folder / file


_CLAUDE = Vendor(
    "claude",
    ".claude",
    ".credentials.json",
    {
        ".credentials.json": ("claudeAiOauth",),
        ".claude.json": ("oauthAccount", "primaryApiKey", "userID", "hasCompletedOnboarding"),
        "settings.json": ("env", "model", "effortLevel", "apiKeyHelper", "permissions", "attribution"),
    },
    ("api.anthropic.com", "console.anthropic.com", "platform.claude.com", "claude.ai"),
    "CLAUDE_CONFIG_DIR",
    ("ANTHROPIC_", "CLAUDE_"),
)
_CODEX = Vendor(
    "codex",
    ".codex",
    "auth.json",
    {
        "auth.json": None,
        "config.toml": (
            *("model", "model_provider", "model_providers", "model_reasoning_effort", "service_tier"),
            *("openai_base_url", "chatgpt_base_url", "profile", "profiles", "analytics", "features"),
        ),
    },
    ("api.openai.com", "auth.openai.com", "chatgpt.com"),
    "CODEX_HOME",
    ("OPENAI_", "CODEX_"),
)
_GEMINI = Vendor(
    "gemini",
    ".gemini",
    "oauth_creds.json",
    {"oauth_creds.json": None, "google_accounts.json": None, "settings.json": ("security", "model")},
    tuple(f"{name}.googleapis.com" for name in ("generativelanguage", "cloudcode-pa", "oauth2", "www")),
    keys=("GEMINI_", "GOOGLE_"),
)
_OPENCODE = Vendor(
    "opencode",
    ".local/share/opencode",
    "auth.json",
    {"auth.json": None},
    ("opencode.ai", "models.dev", *_CLAUDE.hosts, *_CODEX.hosts, *_GEMINI.hosts),
)
ALL = (_CLAUDE, _CODEX, _GEMINI, _OPENCODE)


def of(connection: Connection) -> Vendor | None:
    """An ACP agent is known by its name, as `claude-agent-acp` or `npx @google/gemini-cli`."""
    names = [Path(word).name for word in connection.command[:3]] if connection.preset is Preset.ACP else []
    return next((v for name in (connection.preset or "", *names) for v in ALL if v.name in name), None)


def is_given_a_key(connection: Connection) -> bool:
    """Then it pays by the token, and not with a plan."""
    vendor = of(connection)
    passed = (name for name in connection.env if vendor and name.startswith(vendor.keys) and name.endswith("_KEY"))
    return any(map(os.environ.get, passed))
