"""The master keeps this host's daemons running.

Start with `master`. `supervisor` spawns the daemons and restarts them with backoff, and
`admin_commands` carries out `mc_on`, `mc_off`, `mc_restart` and `mc_reconfig`.
`configuration` rereads and checks the knobs, and holds those that were set over the network.
"""
