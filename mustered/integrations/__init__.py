"""GitHub, Slack and Telegram."""
