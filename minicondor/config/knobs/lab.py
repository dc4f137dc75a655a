"""Many users, hosts and pools"""

from minicondor.config.knob import Kind, Knob

_PUBLIC = (
    "MyType ClusterId ProcId GlobalJobId Owner User AccountingGroup JobBatchName DAGManJobId "
    "JobUniverse JobStatus JobPrio QDate EnteredCurrentStatus JobCurrentStartDate CompletionDate "
    "RequestCpus RequestMemory RequestDisk RequestGPUs RemoteHost LastRemoteHost NumJobStarts "
    "RemoteWallClockTime RemoteUserCpu ImageSize MemoryUsage TotalSubmitProcs HoldReasonCode"
)

KNOBS = (
    Knob(
        "QUEUE_PUBLIC_ATTRS",
        Kind.WORDS,
        _PUBLIC,
        "What a user sees of other users' jobs; * is everything, as in HTCondor.",
    ),
    Knob("SLOT<N>_USER", Kind.TEXT, None, "The account for strangers' jobs in a static slot."),
    Knob("SLOT<N>_<N>_USER", Kind.TEXT, None, "The same, for a dynamic slot."),
    Knob(
        "SLOT_USERS", Kind.WORDS, None, "Otherwise, accounts of which each claim gets a free one."
    ),
    Knob("SLOT_USER_IDS", Kind.TEXT, "60600-61183", "Otherwise, uids that have no account."),
    Knob("FLOCK_TO", Kind.WORDS, None, "Other pools' collectors, in the order that jobs try them."),
    Knob(
        "FLOCK_DELAY", Kind.REAL, "5", "Seconds that a job is idle before it tries the next pool."
    ),
    Knob(
        "CCB_ADDRESS",
        Kind.TEXT,
        None,
        "If set, as to $(COLLECTOR_HOST), this host is called only through its collector.",
    ),
    Knob(
        "STARTD_TAKES_GUESTS",
        Kind.BOOLEAN,
        "true",
        "Whether this host runs the jobs of other pools' schedds.",
    ),
    Knob("FLOCK_FROM", Kind.WORDS, None, "Domains whose identities may advertise a schedd here."),
)
