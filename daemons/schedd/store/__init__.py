"""What the schedd keeps: the database of the queue and history, job logs, mail and the trace."""
