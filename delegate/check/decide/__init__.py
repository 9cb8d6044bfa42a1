"""From the evidence on a test to its verdict. Nothing here runs anything."""
