"""GitHub, Slack and Telegram, the outbox, imports and exports."""
