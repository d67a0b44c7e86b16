"""`make bench`: Mustered beside Backlog.md on the same generated board. docs/performance.md has the method."""
