"""Pure decisions: settling, readiness, wake-ups and permissions."""
