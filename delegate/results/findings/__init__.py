"""Failures grouped by their cause, and known faults."""
