"""Web pages, REST and MCP."""
