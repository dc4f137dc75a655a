"""What the startd, the starter and the schedd's local universe share.

`starter_supervisor` spawns and stops starters, `scratch` makes and removes their folders, `leases`
has the lease's durations, and `job_isolation` the knobs that confine jobs. `container_spec`,
`docker` and `apptainer` build containers' command lines and probe the runtimes.
`default_environment` reads STARTER_JOB_ENVIRONMENT.
"""
