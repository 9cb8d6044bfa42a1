"""Editing a model until a backend gets it right, and proving that it does."""
