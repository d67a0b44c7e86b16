"""The commands that are written by hand, in one module for each feature."""
