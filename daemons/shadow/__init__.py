"""A shadow represents one owner's jobs on the submit host, with that owner's rights.

Start with `shadow`, and then `claim_relay`, its task for each claim. `files` serves file transfer,
and `chirp` a job's remote I/O.
"""
