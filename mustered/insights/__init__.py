"""How the work flows, worked out from the commits alone."""
