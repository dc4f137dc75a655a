"""A starter runs a claim's jobs on the execute host, one after another."""
