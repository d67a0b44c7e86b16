"""A browser for agents, which reaches only the addresses that it may."""
