"""Slots"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob("NUM_CPUS", Kind.INTEGER, "$(DETECTED_CPUS)", "The cores that this host offers."),
    Knob("MEMORY", Kind.INTEGER, "$(DETECTED_MEMORY)", "The memory that this host offers, in MiB."),
    Knob("RESERVED_MEMORY", Kind.INTEGER, "0", "MiB of MEMORY that no slot gets."),
    Knob("DISK", Kind.INTEGER, None, "The disk space on offer, in KiB. Unset: what EXECUTE has."),
    Knob("RESERVED_DISK", Kind.INTEGER, "0", "MiB of disk space that no slot gets."),
    Knob(
        "MACHINE_RESOURCE_<NAME>", Kind.TEXT, None, "A custom resource: a count or a list of ids."
    ),
    Knob(
        "MACHINE_RESOURCE_INVENTORY_<NAME>",
        Kind.TEXT,
        None,
        "A command that prints `Detected<NAME> =` a count, or ids in quotes.",
    ),
    Knob("OFFLINE_MACHINE_RESOURCE_<NAME>", Kind.WORDS, None, "Ids that no slot gets."),
    Knob("MACHINE_RESOURCE_NAMES", Kind.WORDS, None, "If set, the only custom resources offered."),
    Knob(
        "ENVIRONMENT_FOR_Assigned<NAME>",
        Kind.TEXT,
        None,
        "Variables that list a job's items: `VAR` or `VAR=/pattern/replacement/`.",
    ),
    Knob(
        "ENVIRONMENT_VALUE_FOR_UnAssigned<NAME>",
        Kind.TEXT,
        None,
        "Their value for a job that has no item.",
    ),
    Knob(
        "STARTER_JOB_ENVIRONMENT",
        Kind.TEXT,
        None,
        "Variables for every job, as in a submit file. The job's own override them.",
    ),
    Knob("NUM_SLOTS", Kind.INTEGER, None, "Divides the host into this many equal static slots."),
    Knob("NUM_SLOTS_TYPE_<N>", Kind.INTEGER, None, "How many slots of type N the host has."),
    Knob("SLOT_TYPE_<N>", Kind.TEXT, None, "Resources of type N, as in `cpus=2, memory=25%`."),
    Knob("SLOT_TYPE_<N>_PARTITIONABLE", Kind.BOOLEAN, None, "Whether type N is partitionable."),
    Knob("STARTD_ATTRS", Kind.WORDS, None, "Macros to put in the slots' ads."),
    Knob(
        "STARTD_JOB_ATTRS", Kind.WORDS, None, "Attributes of a running job to put in its slot's ad."
    ),
    Knob("SLOT_WEIGHT", Kind.EXPRESSION, "Cpus", "How much usage a claimed slot counts for."),
    Knob("START", Kind.EXPRESSION, "true", "Which jobs this host accepts."),
    Knob("RANK", Kind.EXPRESSION, "0", "Which jobs this host prefers. A higher rank preempts."),
    Knob("IS_OWNER", Kind.EXPRESSION, "false", "While true, a free slot is in the Owner state."),
    Knob("WANT_SUSPEND", Kind.EXPRESSION, "false", "Whether SUSPEND is tried before PREEMPT."),
    Knob("SUSPEND", Kind.EXPRESSION, "false", "When to suspend a job."),
    Knob("CONTINUE", Kind.EXPRESSION, "true", "When to resume a suspended job."),
    Knob("PREEMPT", Kind.EXPRESSION, "false", "When to evict a job."),
    Knob("WANT_HOLD", Kind.EXPRESSION, "false", "Whether a job that PREEMPT evicts is held."),
    Knob("WANT_HOLD_REASON", Kind.EXPRESSION, None, "The HoldReason that WANT_HOLD sets."),
    Knob("WANT_HOLD_SUBCODE", Kind.EXPRESSION, None, "The HoldReasonSubCode that WANT_HOLD sets."),
    Knob(
        "MAXJOBRETIREMENTTIME",
        Kind.EXPRESSION,
        "0",
        "Seconds from its start for which a job is safe from eviction.",
    ),
    Knob("WANT_VACATE", Kind.EXPRESSION, "true", "Whether an eviction begins with a soft kill."),
    Knob("KILL", Kind.EXPRESSION, "false", "When to hard-kill a job that is vacating."),
    Knob("KILLING_TIMEOUT", Kind.REAL, "30", "Seconds after SIGKILL until the starter is killed."),
    Knob("STARTD_NOCLAIM_SHUTDOWN", Kind.REAL, "0", "Shut down after this many unclaimed seconds."),
    Knob("STARTD_CRON_JOBLIST", Kind.WORDS, None, "Cron jobs, whose output is added to slot ads."),
    Knob("STARTD_CRON_<NAME>_EXECUTABLE", Kind.PATH, None, "The cron job's program."),
    Knob("STARTD_CRON_<NAME>_ARGS", Kind.TEXT, None, "Its arguments, as in a submit file."),
    Knob("STARTD_CRON_<NAME>_ENV", Kind.TEXT, None, "Its variables, as in a submit file."),
    Knob("STARTD_CRON_<NAME>_CWD", Kind.PATH, None, "The folder that it runs in. Unset: LOG."),
    Knob(
        "STARTD_CRON_<NAME>_MODE", Kind.TEXT, None, "Periodic (if unset), WaitForExit or OneShot."
    ),
    Knob("STARTD_CRON_<NAME>_PERIOD", Kind.TEXT, None, "The time between runs: `30`, `5m`, `1h`."),
    Knob("STARTD_CRON_<NAME>_PREFIX", Kind.TEXT, None, "Goes before each attribute's name."),
    Knob("STARTD_CRON_<NAME>_KILL", Kind.BOOLEAN, None, "Kill a run when the next one is due."),
    Knob("STARTD_CRON_<NAME>_SLOTS", Kind.WORDS, None, "The numbers of the slots that it is for."),
    Knob(
        "STARTD_CRON_<NAME>_METRICS", Kind.WORDS, None, "Makes it a monitor: `SUM:Name, PEAK:Name`."
    ),
    Knob(
        "STARTD_CRON_LOG_NON_ZERO_EXIT",
        Kind.BOOLEAN,
        "true",
        "Whether the log gets the standard error of a cron job that fails.",
    ),
    Knob("POLLING_INTERVAL", Kind.REAL, "5", "Seconds between evaluations of the slot policy."),
    Knob(
        "MachineMaxVacateTime",
        Kind.EXPRESSION,
        "$(MaxVacateTime)",
        "Maximum seconds between a job's soft kill and SIGKILL.",
    ),
    Knob(
        "MODIFY_REQUEST_EXPR_REQUESTCPUS",
        Kind.EXPRESSION,
        "quantize(RequestCpus, {1})",
        "The cores that a job's dynamic slot gets.",
    ),
    Knob(
        "MODIFY_REQUEST_EXPR_REQUESTMEMORY",
        Kind.EXPRESSION,
        "quantize(RequestMemory, {128})",
        "The memory that a job's dynamic slot gets.",
    ),
    Knob(
        "MODIFY_REQUEST_EXPR_REQUESTDISK",
        Kind.EXPRESSION,
        "quantize(RequestDisk, {1024})",
        "The disk space that a job's dynamic slot gets.",
    ),
)
