"""Boards, columns, milestones, values and guidelines."""
