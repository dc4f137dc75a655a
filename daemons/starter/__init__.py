"""A starter runs jobs on the execute host: for each of its claims, one after another.

Start with `starter`, then `claim`, and then `run`, which takes one job from inputs to report.

    one claim       lease, next_run, shadow_connection, journal (what a new starter needs)
    one run         run_control (stop, vacate, suspend), run_reporter, waits (deferral, shutdown)
    around it       job_hooks, checkpoints, manifest, parallel_node
    its files       sandbox, sandbox_files (the blocking work), input_transfer, output_transfer,
                    stream_output, proxy_refresh, credential_refresh, public_inputs
    its process     execution, job_command, limits, job_process, apptainer_job, docker_job,
                    configured_environment
    access to it    job_access, tail, ssh_to_job, chirp
"""
