"""The loops that watch the branch, dispatch runs, sync and do the chores."""
