"""The schedd's state machine. Nothing here does I/O, waits or reads a clock of its own.

Start with `transitions`, which holds the table and `apply`.

    the data        records (Job, Cluster, Run, Claim), queue_state, autoclusters, deferrals
    in and out      events, effects, transaction
    the actions     job_actions, run_actions, run_progress, next_runs, queue_actions,
                    materialization
    parallel jobs   parallel_procs, parallel_runs
    grid jobs       grid_attempts, which a first reading can skip
    what they ask   policy, usage, run_statistics, retries, cron, substitution
"""
