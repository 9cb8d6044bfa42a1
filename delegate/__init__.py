"""Check that a TFLite delegate really ran an operator, and got it right."""
