"""A shadow represents a claim's jobs on the submit host, with their owner's rights.

Start with `shadow`. `files` serves file transfer, and `chirp` a job's remote I/O.
"""
