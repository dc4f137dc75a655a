"""`minicondor compare`: one workload under several scheduling policies.

the command     __main__ (start here)
the jobs        workload, swf, history
running them    model (quick), on_daemons (exact)
the results     figures, plots
"""
