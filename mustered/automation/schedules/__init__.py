"""What recurring tasks, routines and scheduled skills share: a schedule, and when it is next due."""
