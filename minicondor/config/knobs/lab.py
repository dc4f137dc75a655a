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
    Knob(
        "SLOT<N>_USER",
        Kind.TEXT,
        None,
        "The account that runs a static slot's jobs when they cannot run as their owner.",
    ),
    Knob("SLOT<N>_<N>_USER", Kind.TEXT, None, "Like `SLOT<N>_USER`, for a dynamic slot."),
    Knob(
        "SLOT_USERS",
        Kind.WORDS,
        None,
        "Accounts for slots with no `SLOT<N>_USER`. Each claim gets a free one.",
    ),
    Knob(
        "SLOT_USER_IDS",
        Kind.TEXT,
        "60600-61183",
        "A range of uids without accounts, used if SLOT_USERS is unset.",
    ),
    Knob("FLOCK_TO", Kind.WORDS, None, "The collectors of the pools that jobs flock to, in order."),
    Knob(
        "FLOCK_DELAY",
        Kind.REAL,
        "5",
        "Seconds that a job is idle before it flocks to the next pool.",
    ),
    Knob(
        "CCB_ADDRESS",
        Kind.TEXT,
        None,
        "If set, usually to $(COLLECTOR_HOST), connections to this host go through its collector.",
    ),
    Knob(
        "STARTD_TAKES_GUESTS",
        Kind.BOOLEAN,
        "true",
        "Whether this host runs jobs that flock from other pools.",
    ),
    Knob("FLOCK_FROM", Kind.WORDS, None, "Domains whose identities may advertise a schedd here."),
)
