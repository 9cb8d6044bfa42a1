"""Baselines: the results that a user already knows of."""
