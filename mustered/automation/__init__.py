"""Work that starts by itself: schedules, recurring tasks and routines."""
