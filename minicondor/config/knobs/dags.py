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
    Knob(
        "DAGMAN_MAX_SUBMITS_PER_INTERVAL",
        Kind.INTEGER,
        "100",
        "Maximum nodes sent to the schedd in one request. The next request follows at once.",
    ),
    Knob("DAGMAN_SUBMIT_DELAY", Kind.REAL, "0", "Seconds between the submissions of two nodes."),
    Knob(
        "DAGMAN_DISABLE_ADMIN_THROTTLE_LIMITING",
        Kind.BOOLEAN,
        "false",
        "Whether a running DAG's limits may be raised above the pool's.",
    ),
    Knob(
        "DAGMAN_NODE_JOB_FAILURE_TOLERANCE",
        Kind.INTEGER,
        "0",
        "How many jobs of a node may fail, unless it has a TOLERANCE.",
    ),
    Knob(
        "DAGMAN_REMOVE_JOB_LIST_ON_FAILURE",
        Kind.BOOLEAN,
        "true",
        "Whether a node's other jobs are removed once too many have failed.",
    ),
    Knob(
        "DAGMAN_MAX_JOB_HOLDS",
        Kind.INTEGER,
        "100",
        "A node's jobs are removed when they have been held this often; 0 is no limit.",
    ),
    Knob(
        "DAGMAN_PROHIBIT_MULTI_JOBS",
        Kind.BOOLEAN,
        "false",
        "Whether a node that queues several jobs fails.",
    ),
    Knob(
        "DAGMAN_DEFAULT_PRIORITY",
        Kind.INTEGER,
        "0",
        "Added to every node's priority, unless `-priority` is given.",
    ),
    Knob(
        "DAGMAN_SUPPRESS_NOTIFICATION",
        Kind.BOOLEAN,
        "false",
        "Whether node jobs send no mail, whatever they ask for.",
    ),
    Knob(
        "DAGMAN_SUPPRESS_JOB_LOGS",
        Kind.BOOLEAN,
        "false",
        "Whether the `log` of node jobs is ignored.",
    ),
    Knob(
        "DAGMAN_INHERIT_ATTRS",
        Kind.WORDS,
        None,
        "Attributes of DAGMan's job that its node jobs get, also in sub-DAGs.",
    ),
    Knob(
        "DAGMAN_INHERIT_ATTRS_PREFIX",
        Kind.TEXT,
        None,
        "Put before the names of those attributes in node jobs.",
    ),
    Knob(
        "DAGMAN_MANAGER_JOB_APPEND_GETENV",
        Kind.WORDS,
        None,
        "More variables that DAGMan takes from the submitter's environment; `true` is all.",
    ),
    Knob(
        "DAGMAN_INSERT_SUB_FILE",
        Kind.TEXT,
        None,
        "A file of lines for DAGMan's own job, unless `-insert_sub_file` is given.",
    ),
    Knob("DAGMAN_CONFIG_FILE", Kind.TEXT, None, "The CONFIG file of a DAG that names none."),
    Knob(
        "DAGMAN_METRICS_FILE_VERSION",
        Kind.INTEGER,
        "2",
        "1 gives the metrics file its old names, which say `jobs` for nodes.",
    ),
    Knob(
        "DAGMAN_REPORT_GRAPH_METRICS",
        Kind.BOOLEAN,
        "false",
        "Whether the metrics file has the graph's height, width and size.",
    ),
)
