"""Pull requests and releases, on whichever forge a repository has."""
