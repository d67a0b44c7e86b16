"""The server's own copy of each repository, and what can be read from its history."""
