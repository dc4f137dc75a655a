"""The queue and its claims"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob("SCHEDD_NAME", Kind.TEXT, "$(FULL_HOSTNAME)", "The schedd's name in the pool."),
    Knob("QUEUE_SUPER_USERS", Kind.WORDS, "root", "Users who may act on anybody's jobs."),
    Knob("MAX_JOBS_RUNNING", Kind.INTEGER, "10000", "The most claims that a schedd holds."),
    Knob(
        "MAX_HISTORY_JOBS",
        Kind.INTEGER,
        "200000",
        "How many finished jobs the history keeps. The oldest are dropped.",
    ),
    Knob(
        "ENABLE_USERLOG_FSYNC",
        Kind.BOOLEAN,
        "true",
        "Whether job logs are synced to disk before the schedd forgets their events.",
    ),
    Knob(
        "CLAIM_WORKLIFE",
        Kind.REAL,
        "1200",
        "Seconds for which a claim takes further jobs: 0 means one job, -1 for ever.",
    ),
    Knob(
        "REQUEST_CLAIM_TIMEOUT",
        Kind.REAL,
        "1800",
        "The most seconds that a job waits for the slot whose job it preempts.",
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
        "Seconds between a shadow's pings, which reveal a rebooted execute host.",
    ),
    Knob(
        "RECONNECT_BACKOFF_CEILING",
        Kind.REAL,
        "5",
        "The longest pause between a shadow's attempts to reach a startd.",
    ),
    Knob(
        "PERIODIC_EXPR_INTERVAL",
        Kind.REAL,
        "10",
        "The least number of seconds between two passes over the jobs' periodic policies.",
    ),
    Knob("SYSTEM_PERIODIC_HOLD", Kind.EXPRESSION, None, "Holds any job for which it is true."),
    Knob("SYSTEM_PERIODIC_HOLD_REASON", Kind.EXPRESSION, None, "The reason for such a hold."),
    Knob("SYSTEM_PERIODIC_HOLD_SUBCODE", Kind.EXPRESSION, None, "The subcode of such a hold."),
    Knob("SYSTEM_PERIODIC_RELEASE", Kind.EXPRESSION, None, "Releases a job that policy held."),
    Knob("SYSTEM_PERIODIC_REMOVE", Kind.EXPRESSION, None, "Removes any job for which it is true."),
    Knob("SYSTEM_PERIODIC_VACATE", Kind.EXPRESSION, None, "Evicts any job for which it is true."),
    Knob("SYSTEM_ON_EXIT_HOLD", Kind.EXPRESSION, None, "Holds a job that exits, if it is true."),
    Knob("SYSTEM_ON_EXIT_HOLD_REASON", Kind.EXPRESSION, None, "The reason for such a hold."),
    Knob("SYSTEM_ON_EXIT_HOLD_SUBCODE", Kind.EXPRESSION, None, "The subcode of such a hold."),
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
        "The most jobs that run at once in each of the local and scheduler universes.",
    ),
)
