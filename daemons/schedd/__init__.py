"""The schedd keeps the queue, claims slots for its jobs, and records how they end."""
