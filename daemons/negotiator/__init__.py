"""The negotiator decides whose jobs get which slots.

Start with `negotiator`, and then `cycle`, which decides with no I/O.

    other daemons   ad_cache (the collector's ads), schedd_connections, ads (its own)
    matching        slot_offers, slot_index, job_matcher, parallel_jobs (all nodes or none)
    fair share      accountant (usage and priorities), fair_share (shares and group quotas)
    limits          cycle_usage, concurrency_limits
    freeing slots   recalls, preemption
    errors          failures
    your own rule   policies/
"""
