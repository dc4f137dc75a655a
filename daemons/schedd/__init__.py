"""The schedd keeps the queue, claims slots for its jobs, and records how they end.

Start with `schedd`. A job then passes through these, from the top down:

    coming in     submission, admission, transforms, spool
    the queue     job (and its transitions), queue (in memory), store (on disk)
    waiting       idle (alike jobs in groups), deferrals
    finding slots publishing, venues, matching, claiming (from a match to a claim), ramp
    on a claim    claim (the record), claims (its life), reuse, throttle, local (with no startd)
    running       runs, substitution, usage, transfer_queue, visits
    its fate      policy (decides), lifecycle (acts), periodic
    telling       job_logs, mail, tracing

Users come in by `queries` and `actions`, within their `rights`; `mc_off` by `winding_up`.
"""
