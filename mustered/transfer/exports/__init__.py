"""Taking the board out as JSON or CSV."""
