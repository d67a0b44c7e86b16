"""The mcp runtime: the agent's own client takes its runs, through the actions in `runs/pulled_runs.py`."""

from mustered.model.connections import Connection
from mustered.model.runtimes import Runtime
from mustered.runtimes.contract import Driver, Setup

DRIVER = Driver(connect=lambda _session, _options: Setup(Connection(Runtime.MCP)))
