"""Matchmaking and fair share"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob(
        "NEGOTIATOR_INTERVAL",
        Kind.REAL,
        "60",
        "The most seconds between cycles. New jobs and freed slots start one at once.",
    ),
    Knob("NEGOTIATOR_TIMEOUT", Kind.REAL, "10", "Seconds after which a silent schedd is left out."),
    Knob(
        "NEGOTIATOR_PRE_JOB_RANK",
        Kind.EXPRESSION,
        "10000000 * MY.Rank + 1000000 * (RemoteOwner =?= undefined) - 100000 * Cpus - Memory",
        "Sorts the slots that match a job, before the job's own rank does.",
    ),
    Knob(
        "NEGOTIATOR_POST_JOB_RANK",
        Kind.EXPRESSION,
        "(RemoteOwner =?= undefined) * ((KFlops ?: 1000) - SlotID)",
        "Sorts the slots that the job ranks alike.",
    ),
    Knob("NEGOTIATOR_CONSIDER_PREEMPTION", Kind.BOOLEAN, "true", "Whether a match may evict."),
    Knob(
        "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION",
        Kind.BOOLEAN,
        "false",
        "Whether a slot may be matched while its job has retirement time left.",
    ),
    Knob(
        "PREEMPTION_REQUIREMENTS",
        Kind.EXPRESSION,
        "false",
        "When a user with a better priority may take a busy slot.",
    ),
    Knob(
        "PREEMPTION_RANK",
        Kind.EXPRESSION,
        "RemoteUserPrio * 1000000 - (TotalJobRunTime ?: 0)",
        "Sorts the busy slots that a job could take.",
    ),
    Knob(
        "STARVATION_PATIENCE",
        Kind.REAL,
        "60",
        "Seconds that a large job waits before a host is emptied for it; -1: never.",
    ),
    Knob("PRIORITY_HALFLIFE", Kind.REAL, "86400", "Seconds in which past usage fades by half."),
    Knob("MAX_IDLE_ACCOUNTS", Kind.INTEGER, "1000", "How many long-unused accounts are kept."),
    Knob("DEFAULT_PRIO_FACTOR", Kind.REAL, "1000", "A new submitter's priority factor."),
    Knob("NICE_USER_PRIO_FACTOR", Kind.REAL, "1e10", "The factor of `nice_user` jobs."),
    Knob("REMOTE_PRIO_FACTOR", Kind.REAL, "1e7", "The factor of users from another domain."),
    Knob(
        "ACCOUNTANT_LOCAL_DOMAIN", Kind.TEXT, None, "The home domain. Unset: all users are local."
    ),
    Knob("GROUP_NAMES", Kind.WORDS, None, "The accounting groups; `a.b` lies within `a`."),
    Knob("GROUP_MEMBERS_<GROUP>", Kind.WORDS, None, "The users who may charge a group; * is all."),
    Knob("ACCOUNTING_SUPER_USERS", Kind.WORDS, None, "The users who may charge any group or name."),
    Knob("GROUP_QUOTA_<GROUP>", Kind.REAL, None, "A group's quota, in slot weight."),
    Knob(
        "GROUP_QUOTA_DYNAMIC_<GROUP>", Kind.REAL, None, "Its quota as a fraction of its parent's."
    ),
    Knob("GROUP_ACCEPT_SURPLUS", Kind.BOOLEAN, "false", "Whether groups may use unwanted quota."),
    Knob("GROUP_ACCEPT_SURPLUS_<GROUP>", Kind.BOOLEAN, None, "The same, for one group."),
    Knob("GROUP_PRIO_FACTOR_<GROUP>", Kind.REAL, None, "The priority factor of a group's users."),
    Knob("<NAME>_LIMIT", Kind.REAL, None, "How much of a concurrency limit may be in use at once."),
    Knob("CONCURRENCY_LIMIT_DEFAULT", Kind.REAL, None, "The same, for limits that are not set."),
    Knob("CONCURRENCY_LIMIT_DEFAULT_<SET>", Kind.REAL, None, "The same, for those named SET.X."),
)
