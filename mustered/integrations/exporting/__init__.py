"""Taking the board out: as JSON, CSV or a static site."""
