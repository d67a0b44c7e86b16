"""Moments on a page. Every day there is the workspace's, as in charts, schedules and the board's past."""

from zoneinfo import ZoneInfo

from mustered.model.times import parse_stamp


def in_zone(stamp: str, zone: ZoneInfo | None, layout: str = "%Y-%m-%d") -> str:
    """Without a zone, in UTC. What is no moment, as a file may hold, shows as it is."""
    moment = parse_stamp(stamp)
    try:
        return f"{moment.astimezone(zone) if zone else moment:{layout}}" if moment else stamp
    except OverflowError:
        return stamp
