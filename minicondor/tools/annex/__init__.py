"""mc_annex: EC2 machines that join the pool as pilots, and end themselves.

    command     the flags; start here
    launch      starting machines, and waiting for them to join
    inventory   listing and ending them
    ec2         the calls to EC2, whose tags are the only record of an annex
    user_data   the script that a machine runs when it boots

What then runs on the machine is `tools.pool.pilot`, with `tools.glidein.annex_site`.
"""
