"""A run's whole life: wake-up, queue, start, briefing, limits and end."""
