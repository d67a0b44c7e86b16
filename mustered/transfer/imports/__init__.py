"""Bringing in the items of another tracker."""
