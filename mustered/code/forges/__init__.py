"""The places where a code repository is hosted."""
