"""Backends that compile a model first."""
