"""Telling people: notices, reminders, and the outbox to Slack and Telegram."""
