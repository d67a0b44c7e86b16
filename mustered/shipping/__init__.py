"""A board's repository: task clones, pull requests, merges and releases."""
