"""A starter runs a claim's jobs on the execute host, one after another.

Start with `starter`, and then `run`, which takes one job from its inputs to its report.

    the claim       lease, shadow_connection
    one run         run_control (stop, vacate, suspend), run_reporter, waits (deferral, shutdown)
    its files       sandbox, sandbox_files (the blocking work), stream_output
    its process     execution, job_command, limits, job_process, apptainer_job, docker_job,
                    configured_environment
    access to it    job_access, tail, ssh_to_job, chirp
"""
