"""A transcript as people read it: one step for each call with its result, alike for every runtime."""
