"""The schedd keeps the queue, claims slots for its jobs, and records how they end.

Start with `schedd`, and then `state.transitions`. Each part uses only those below it:

    commands     what clients ask: submit, act on, edit, query and reach jobs
    claims       negotiation, flocking, claiming, claim reuse, shadows and other children
    job_queue    runs the state machine, and carries out its effects
    store        the database, job logs, the event stream and mail
    state        the state machine, with no I/O
"""
