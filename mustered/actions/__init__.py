"""The registry, and the tracker's operations."""
