"""From a case to its verdict, and from many verdicts to what they mean."""
