"""The index of the board. It is disposable, and is rebuilt from the commits."""
