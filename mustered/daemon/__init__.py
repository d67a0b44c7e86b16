"""Following the workspace's branch."""
