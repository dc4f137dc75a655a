"""The tools that show and administer a pool. The module X is mc_X, unless more is said.

status                              slots and daemons
who                                 the jobs that run on this host
userprio                            fair share: priorities, usage and quotas
administer                          mc_drain, mc_off, mc_on, mc_restart and mc_reconfig
config_val  classad_eval  version   these need no running pool
"""
