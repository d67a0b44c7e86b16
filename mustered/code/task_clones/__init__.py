"""The clone that a task is worked on in, and how commits travel between it and the mirror."""
