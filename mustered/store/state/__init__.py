"""The server's state, which no commit holds: runs, credentials, notices and their migrations."""
