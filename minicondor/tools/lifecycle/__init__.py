"""Starting and stopping a pool, for the `minicondor` command and for the test fixture.

startup         `start_pool`: save the settings, make the folders, start the master
credentials     the signing key, the daemons' tokens and the TLS identity
systemd_scope   a cgroup for the master, from systemd
readiness       wait until the pool could run a job
shutdown        `stop_pool`: stop every process, in order
stop_progress   which jobs that waits for
environment     the variables and condor_ names that select the pool
log_reader      the daemons' logs, merged by time
"""
