"""Markdown and frontmatter: read, patch, merge, and what each path means."""
