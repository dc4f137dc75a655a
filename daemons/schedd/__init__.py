"""The schedd keeps the queue, claims slots for its jobs, and records how they end.

Start with `schedd`, and then `state.transitions`. Each part uses only those below it:

    optional     the grid, the job router, credentials and other services; skip it at first
    commands     what clients ask: submit, act on, edit, query and reach jobs
    claims       negotiation, flocking, claiming, claim reuse, and the shadows
    job_queue    runs the state machine, and carries out its effects
    store        the database, job logs, the event stream and mail
    state        the state machine, with no I/O

The grid's part of the state machine is `state.grid_attempts`, which only the table calls. The
gateway is a client like any other, so nothing here knows it.
"""
