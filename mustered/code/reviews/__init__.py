"""Reviews of pull requests: threads, verdicts, and what they set off."""
