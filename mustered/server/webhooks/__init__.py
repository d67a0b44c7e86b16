"""Requests from other systems. Each proves itself by a secret of its own, not by a key."""
