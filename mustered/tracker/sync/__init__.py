"""Working with other clones: sync, proposals, review of a branch, undo and repair."""
