"""The sweep's cases and graphs."""
