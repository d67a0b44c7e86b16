"""Work that starts by itself or in a chat: schedules, recurring tasks, routines and skills."""
