"""Previews: a pull request's app, run in the sandbox and shown at an origin of its own."""
