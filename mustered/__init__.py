"""A project board that lives in a git repository, worked by people and AI agents together."""

__version__ = "0.1.0"
