"""GitHub, through an App or a personal token."""
