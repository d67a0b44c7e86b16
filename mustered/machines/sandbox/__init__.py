"""Running commands where they see only their own folder."""
