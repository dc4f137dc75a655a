"""The startd's state machine. Nothing here does I/O, waits or reads a clock of its own.

Start with `transitions`, which holds the table and `apply`. `records` has the data, `events` what
goes in and out, and `policy` and `admin_orders` decide when a job must leave.
"""
