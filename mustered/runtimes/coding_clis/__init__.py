"""Claude Code, Codex and the other coding CLIs: their presets, logins and processes."""
