"""The tools for jobs. The module X is mc_X, unless more is said.

submit  submit_dag             queue jobs
dag_checker                    find the mistakes in DAG files
unmatchable                    mc_submit's warning about jobs that no slot can run
q  history  watch_q  wait      list and follow jobs
history_files  logged_jobs     jobs as files of ads and event logs tell of them
userlog                        sum up the runs in event logs
run                            submit one shell command, and wait for it
reschedule                     ask for a negotiation cycle
analyze                        mc_q -better-analyze
act                            mc_rm, mc_hold, mc_release, mc_suspend, mc_continue and
                               mc_vacate_job
qedit  prio                    change queued jobs
ssh_to_job  tail               reach a running job
transfer_data                  fetch a spooled job's output
chirp                          run by a job, to reach its ad and its access point
"""
