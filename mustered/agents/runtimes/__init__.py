"""The ways that the server starts a run. Each module has `async def run(job)`, and raises RunFailed."""
