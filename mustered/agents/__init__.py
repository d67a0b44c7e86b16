"""The run queue and what an agent is told."""
