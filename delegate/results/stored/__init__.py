"""Results on disk: journals and saved reports."""
