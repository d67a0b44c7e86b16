"""Locks, SQLite connections, temporary folders and what a failing disk means."""
