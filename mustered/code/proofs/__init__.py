"""The proof of each landing: writing it to the board, and holding it against the repository."""
