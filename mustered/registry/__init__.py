"""`@action`: one definition of an operation for every door."""
