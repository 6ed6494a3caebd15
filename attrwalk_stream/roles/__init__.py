"""Roles: a node's attributes are quantised, and a learned function φ maps the bins to a role."""
