"""Home: what needs a person, and what the team is doing."""
