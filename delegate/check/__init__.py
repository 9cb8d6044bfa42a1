"""Comparison, tolerances and the verdict, as pure functions."""
