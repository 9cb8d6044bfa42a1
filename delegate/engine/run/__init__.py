"""Handing jobs to workers, and confirming what fails."""
