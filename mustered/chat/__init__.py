"""Conversations with agents, and the skills that they use."""
