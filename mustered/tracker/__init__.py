"""The operations of the board itself."""
