"""Reading `job_queue.sqlite`: in the schedd, or in a tool while the pool is down.

reader       the ads of jobs and of runs
results      how each job of a submission stands, for `minicondor report`
submitted    a job's ad without what its runs added, for `minicondor rerun`
"""
