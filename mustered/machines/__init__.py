"""Where a run's work happens: its folders, sandbox, browser and network."""
