"""Git, transactions, the index and the server's state."""
