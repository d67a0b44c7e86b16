"""A board's code repository: task clones, pull requests, merges and releases."""
