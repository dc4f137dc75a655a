"""Why a job is idle (`mc_q -analyze`), worked out from ads. Nothing here does I/O.

`analyze` gives the whole answer, `unmatchable` the part that `mc_submit` warns of, and `clauses`
each clause's value for a job and a slot. `pool_ads` is their input, and `results` their output.
"""
