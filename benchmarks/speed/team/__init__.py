"""A team of scripted agents that works through a backlog on a real repository."""
