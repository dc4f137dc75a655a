"""Glideins: pilot jobs that add another batch system's nodes to this pool.

    factory         submits and cancels pilots; start here
    demand          how many pilots the idle jobs need
    batch_systems   Slurm and HTCondor
    pilot_config    the script and settings that a pilot is sent with
    site            where a pilot finds itself: in a batch job, or
    annex_site      on an EC2 machine that `tools.annex` started

The commands are `tools.pool.glidein` and `tools.pool.pilot`.
"""
