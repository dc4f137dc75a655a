"""DAGs"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob(
        "DAGMAN_MAX_JOBS_SUBMITTED",
        Kind.INTEGER,
        "0",
        "Maximum nodes of one DAG in the queue at once; 0 is no limit.",
    ),
    Knob(
        "DAGMAN_MAX_JOBS_IDLE",
        Kind.INTEGER,
        "1000",
        "No node is submitted while this many of the DAG's jobs are idle or held; 0 is no limit.",
    ),
    Knob("DAGMAN_MAX_PRE_SCRIPTS", Kind.INTEGER, "20", "Maximum PRE scripts at once."),
    Knob("DAGMAN_MAX_POST_SCRIPTS", Kind.INTEGER, "20", "Maximum POST scripts at once."),
    Knob("DAGMAN_MAX_HOLD_SCRIPTS", Kind.INTEGER, "20", "Maximum HOLD scripts at once."),
    Knob(
        "DAGMAN_ALWAYS_RUN_POST",
        Kind.BOOLEAN,
        "false",
        "Whether a node's POST script runs after its PRE script has failed.",
    ),
    Knob(
        "DAGMAN_AUTO_RESCUE",
        Kind.BOOLEAN,
        "true",
        "Whether a resubmitted DAG resumes from its latest rescue file.",
    ),
    Knob(
        "DAGMAN_DEFAULT_APPEND_VARS",
        Kind.BOOLEAN,
        "false",
        "Whether VARS without PREPEND override a submit file's own definitions.",
    ),
    Knob(
        "DAGMAN_SUBMIT_DEPTH_FIRST",
        Kind.BOOLEAN,
        "false",
        "Whether, among nodes of one priority, the one that became ready last goes first.",
    ),
    Knob(
        "DAGMAN_CHECK_QUEUE_INTERVAL",
        Kind.REAL,
        "60",
        "Seconds between checks for node jobs that left the queue with no event in the DAG's log.",
    ),
)
