"""Filing, reading, changing and discussing items."""
