"""Keeping a pull request's threads and reviews in step with those on its hosted forge."""
