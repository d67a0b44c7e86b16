"""Saving what lies outside the commits, and bringing it back on this machine or another."""
