"""Calling a model, with its price and context window."""
