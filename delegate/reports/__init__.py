"""Showing and saving results. A report reads a `Record` and never runs anything."""
