"""What one feature and one small fix cost in tokens and in waiting, beside Mustered 0.1.0."""
