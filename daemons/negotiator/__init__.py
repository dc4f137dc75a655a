"""The negotiator decides whose jobs get which slots.

Start with `negotiator`, and then `cycle`, which decides with no I/O.

    the world       mirror (the collector's ads), schedds, publishing
    the slots       offers, market, census, fitting
    who is next     ledger, fair_share, quotas, limits, accounts, books (the accounts on disk)
    making way      recalls, unlisted_claims, preemption
    errors          failures
"""
