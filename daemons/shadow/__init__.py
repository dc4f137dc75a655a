"""A shadow represents one owner's jobs on the submit host, with that owner's rights.

Start with `shadow`, and then `claim_relay`, its task for each claim. `files` serves file transfer
within `transfer_limits`, `chirp` a job's remote I/O, and `preparation` the hook and the dataflow
test before a run. `public_inputs` puts files on the web server.
"""
