"""Moving a job's files: over the wire between two daemons, or through a plugin."""
