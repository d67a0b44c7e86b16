"""The commands that a board's code must pass."""
