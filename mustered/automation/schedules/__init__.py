"""Deciding when a schedule is due, and firing each slot once."""
