"""The web pages. They only read; their scripts write through REST."""
