"""Submitting"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob("JOB_DEFAULT_REQUESTCPUS", Kind.EXPRESSION, "1", "The default `request_cpus`."),
    Knob("JOB_DEFAULT_REQUESTMEMORY", Kind.TEXT, "128", "The default `request_memory`."),
    Knob("JOB_DEFAULT_REQUESTDISK", Kind.TEXT, "DiskUsage", "The default `request_disk`."),
    Knob("JOB_DEFAULT_NOTIFICATION", Kind.TEXT, "never", "The default `notification`."),
    Knob("JOB_DEFAULT_LEASE_DURATION", Kind.INTEGER, "2400", "The default `job_lease_duration`."),
    Knob("DEFAULT_UNIVERSE", Kind.TEXT, "vanilla", "The default `universe`."),
    Knob("DEFAULT_RANK", Kind.EXPRESSION, None, "The default `rank`."),
    Knob(
        "DEFAULT_JOB_MAX_RETRIES",
        Kind.INTEGER,
        "2",
        "`max_retries`, if a job has only `retry_until` or `success_exit_code`.",
    ),
    Knob(
        "SUBMIT_DEFAULT_SHOULD_TRANSFER_FILES",
        Kind.TEXT,
        "IF_NEEDED",
        "The default `should_transfer_files`.",
    ),
    Knob("APPEND_REQUIREMENTS", Kind.EXPRESSION, None, "Joined by && to each job's requirements."),
    Knob(
        "APPEND_REQ_VANILLA",
        Kind.EXPRESSION,
        None,
        "Takes the place of APPEND_REQUIREMENTS in the vanilla universe.",
    ),
    Knob("APPEND_RANK", Kind.EXPRESSION, None, "Added to each job's rank."),
    Knob(
        "SUBMIT_ATTRS",
        Kind.WORDS,
        None,
        "Macros to copy into each job ad. One listed as `+NAME` overrides the job's commands.",
    ),
    Knob("SUBMIT_ALLOW_GETENV", Kind.BOOLEAN, "true", "Whether `getenv = true` is allowed."),
    Knob(
        "SUBMIT_SKIP_FILECHECK",
        Kind.BOOLEAN,
        "false",
        "Whether to submit without warning unless inputs and output folders exist.",
    ),
    Knob(
        "CONTAINER_SHARED_FS",
        Kind.WORDS,
        "/cvmfs",
        "Folders shared with execute hosts. Images in them are not transferred.",
    ),
    Knob(
        "SUBMIT_CONTAINER_NEVER_XFER_ABSOLUTE_CMD",
        Kind.BOOLEAN,
        "false",
        "Whether an absolute `executable` always means a program inside the container image.",
    ),
    Knob("SUBMIT_TEMPLATE_NAMES", Kind.WORDS, None, "The names that `use template` may give."),
    Knob("SUBMIT_TEMPLATE_<NAME>", Kind.TEXT, None, "The submit commands of that template."),
    Knob(
        "CRED_MIN_TIME_LEFT",
        Kind.INTEGER,
        "120",
        "Seconds for which a job's X.509 proxy must still be valid when it is submitted.",
    ),
    Knob("MAX_JOBS_PER_SUBMISSION", Kind.INTEGER, "200000", "Maximum jobs in one submission."),
)
