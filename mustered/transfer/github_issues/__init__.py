"""Keeping a board in step with GitHub Issues."""
