"""Checking pull requests, and landing the approved ones."""
