"""Why a job is idle, as data worked out from ads. Nothing here does I/O.

`why.analyze` gives the whole answer, `hopeless.why_never` the part that `mc_submit` warns of, and
`clauses.verdicts` each clause's value for one job and one slot. `findings` has their types.
"""
