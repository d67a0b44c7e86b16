"""Waiting for a coroutine in a plain test."""

import asyncio
from concurrent.futures import ThreadPoolExecutor


def run(coroutine):
    """In a thread of its own, since Playwright may hold this one's event loop."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()
