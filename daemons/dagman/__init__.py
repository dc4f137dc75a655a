"""DAGMan: the job that runs a DAG. Start reading at `dagman`.

Unlike the daemons beside it, it is a user's job, and so a client like any other: it runs with its
owner's rights, asks the schedd through the blocking API, and learns of its jobs from their log.
It has no Host and does not import trio, which would double the time that it takes to start.

`recovery` finds where to resume. `jobs` submits and follows jobs, with `node_ads`, `node_jobs` and
`schedd_client`; `scripts` runs scripts. `controls` obeys halts and new limits. `reports`,
`status_formats`, `debug_log`, `jobstate_log` and `metrics` write status. `runtime` is its clock and
its way to other processes, `full_disk` waits for space, and `command` is `mc_dagman`.
"""
