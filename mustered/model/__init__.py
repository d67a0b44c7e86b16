"""Typed values. No I/O."""
