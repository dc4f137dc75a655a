"""What clients ask of a schedd. A command checks the caller's `rights`, and raises an event.

submit        with admission (accounting, job transforms, submit requirements), parallel_admission
              and ad_size
act           hold, release, remove, vacate, suspend, continue and edit
query         the queue, the history and the trace
spool         `mc_submit -spool` and `mc_transfer_data`
job_access    `mc_tail` and `mc_ssh_to_job`
"""
