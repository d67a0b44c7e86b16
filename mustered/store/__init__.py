"""Sessions and transactions over the board's repository, its index and the server's state."""
