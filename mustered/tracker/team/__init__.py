"""Members, their keys and sign-ins, and being away."""
