"""The board's repository: objects, publishing a commit, the checkout, remotes and packs."""
