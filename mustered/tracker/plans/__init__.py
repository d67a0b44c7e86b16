"""Plans that wait for a person before their tasks start."""
