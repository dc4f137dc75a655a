"""The queue and its claims"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob("SCHEDD_NAME", Kind.TEXT, "$(FULL_HOSTNAME)", "The schedd's name in the pool."),
    Knob("QUEUE_SUPER_USERS", Kind.WORDS, "root", "Users who may act on anybody's jobs."),
    Knob(
        "PERSONAL_CONDOR_IS_SUPER_USER", Kind.BOOLEAN, "true", "Whether the pool's owner may too."
    ),
    Knob("MAX_JOBS_RUNNING", Kind.INTEGER, "10000", "Maximum claims that a schedd holds."),
    Knob(
        "MAX_HISTORY_JOBS",
        Kind.INTEGER,
        "200000",
        "How many finished jobs the history keeps, and how many runs. The oldest are dropped.",
    ),
    Knob("JOB_EPOCH_HISTORY", Kind.PATH, None, "A file that gets a text copy of each run's ad."),
    Knob("JOB_EPOCH_HISTORY_DIR", Kind.PATH, None, "A folder that gets such a file for each job."),
    Knob(
        "MAX_EPOCH_HISTORY_LOG",
        Kind.INTEGER,
        "20971520",
        "Bytes at which JOB_EPOCH_HISTORY is rotated.",
    ),
    Knob("MAX_EPOCH_HISTORY_ROTATIONS", Kind.INTEGER, "2", "How many rotated files are kept."),
    Knob(
        "ENABLE_USERLOG_FSYNC",
        Kind.BOOLEAN,
        "true",
        "Whether the schedd syncs job event logs to disk.",
    ),
    Knob(
        "CLAIM_WORKLIFE",
        Kind.REAL,
        "1200",
        "Seconds for which a claim is reused for more jobs; 0 means one job, -1 no limit.",
    ),
    Knob(
        "REQUEST_CLAIM_TIMEOUT",
        Kind.REAL,
        "1800",
        "Maximum seconds that a job waits for the slot whose job it preempts.",
    ),
    Knob(
        "CLAIM_LINGER",
        Kind.REAL,
        "0.5",
        "Seconds that a claim waits for its submitter's next job, if no other job is idle.",
    ),
    Knob(
        "ALIVE_INTERVAL",
        Kind.REAL,
        "10",
        "Seconds between a shadow's keep-alives, which detect a rebooted execute host.",
    ),
    Knob(
        "RECONNECT_BACKOFF_CEILING",
        Kind.REAL,
        "5",
        "Maximum seconds between a shadow's attempts to reconnect to a startd.",
    ),
    Knob(
        "PERIODIC_EXPR_INTERVAL",
        Kind.REAL,
        "10",
        "Minimum seconds between evaluations of the jobs' periodic policies.",
    ),
    Knob("SYSTEM_PERIODIC_HOLD", Kind.EXPRESSION, None, "Holds any job for which it is true."),
    Knob("SYSTEM_PERIODIC_HOLD_REASON", Kind.EXPRESSION, None, "The HoldReason that it sets."),
    Knob("SYSTEM_PERIODIC_HOLD_SUBCODE", Kind.EXPRESSION, None, "The HoldReasonSubCode it sets."),
    Knob("SYSTEM_PERIODIC_RELEASE", Kind.EXPRESSION, None, "Releases a job that policy held."),
    Knob(
        "SYSTEM_MAX_RELEASES",
        Kind.INTEGER,
        "-1",
        "How often a job may be released, except by a queue superuser; -1 means no limit.",
    ),
    Knob("SYSTEM_PERIODIC_REMOVE", Kind.EXPRESSION, None, "Removes any job for which it is true."),
    Knob("SYSTEM_PERIODIC_VACATE", Kind.EXPRESSION, None, "Evicts any job for which it is true."),
    Knob("SYSTEM_ON_EXIT_HOLD", Kind.EXPRESSION, None, "Holds a job that exits, if it is true."),
    Knob("SYSTEM_ON_EXIT_HOLD_REASON", Kind.EXPRESSION, None, "The HoldReason that it sets."),
    Knob("SYSTEM_ON_EXIT_HOLD_SUBCODE", Kind.EXPRESSION, None, "The HoldReasonSubCode it sets."),
    Knob("SYSTEM_ON_EXIT_REMOVE", Kind.EXPRESSION, None, "If false, a job that exits runs again."),
    Knob(
        "JOB_START_COUNT",
        Kind.INTEGER,
        "1",
        "How many jobs may start in each JOB_START_DELAY.",
    ),
    Knob("JOB_START_DELAY", Kind.REAL, "0", "Seconds between bursts of job starts; 0: no limit."),
    Knob(
        "MAX_RUNNING_LOCAL_JOBS",
        Kind.INTEGER,
        "200",
        "Maximum jobs that run at once in each of the local and scheduler universes.",
    ),
)
