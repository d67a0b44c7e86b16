"""Routines, their firings, journals and scorecards."""
