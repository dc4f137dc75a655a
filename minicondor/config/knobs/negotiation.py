"""Matchmaking and fair share"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob(
        "NEGOTIATOR_INTERVAL",
        Kind.REAL,
        "60",
        "Maximum seconds between negotiation cycles. A new job or a free slot starts one at once.",
    ),
    Knob(
        "NEGOTIATOR_SLOT_CONSTRAINT",
        Kind.EXPRESSION,
        None,
        "If set, only slots for which it is true are matched.",
    ),
    Knob(
        "NEGOTIATOR_POLICY",
        Kind.TEXT,
        "",
        "A scheduling policy that makes the negotiator's choices, such as `/etc/backfill.py`.",
    ),
    Knob(
        "NEGOTIATOR_POLICY_TIMEOUT",
        Kind.REAL,
        "10",
        "Seconds after which that policy counts as hung.",
    ),
    Knob("NEGOTIATOR_TIMEOUT", Kind.REAL, "10", "Seconds that the negotiator waits for a schedd."),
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
        "Breaks ties between slots that the job ranks equally.",
    ),
    Knob(
        "NEGOTIATOR_CONSIDER_PREEMPTION", Kind.BOOLEAN, "true", "Whether a match may preempt a job."
    ),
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
        "When a user with a better priority may preempt a running job.",
    ),
    Knob(
        "PREEMPTION_RANK",
        Kind.EXPRESSION,
        "RemoteUserPrio * 1000000 - (TotalJobRunTime ?: 0)",
        "Sorts the busy slots that a job could preempt.",
    ),
    Knob(
        "STARVATION_PATIENCE",
        Kind.REAL,
        "60",
        "Seconds that a large job waits before a host is drained for it; -1 means never.",
    ),
    Knob(
        "UNUSED_CLAIM_TIMEOUT",
        Kind.REAL,
        "600",
        "Seconds for which slots are first kept free for a parallel job; 0 means no limit.",
    ),
    Knob(
        "DedicatedScheduler",
        Kind.EXPRESSION,
        None,
        "Not needed. A slot's START or RANK may name it.",
    ),
    Knob(
        "ParallelSchedulingGroup",
        Kind.EXPRESSION,
        None,
        "With STARTD_ATTRS: the group of hosts, in quotes, that a parallel job may ask to stay in.",
    ),
    Knob("PRIORITY_HALFLIFE", Kind.REAL, "86400", "Half-life of fair share usage, in seconds."),
    Knob(
        "MAX_IDLE_ACCOUNTS",
        Kind.INTEGER,
        "1000",
        "How many inactive submitters the accountant remembers.",
    ),
    Knob("DEFAULT_PRIO_FACTOR", Kind.REAL, "1000", "A new submitter's priority factor."),
    Knob("NICE_USER_PRIO_FACTOR", Kind.REAL, "1e10", "The priority factor of `nice_user` jobs."),
    Knob(
        "REMOTE_PRIO_FACTOR", Kind.REAL, "1e7", "The priority factor of users from other domains."
    ),
    Knob(
        "ACCOUNTANT_LOCAL_DOMAIN", Kind.TEXT, None, "The home domain. Unset: all users are local."
    ),
    Knob("GROUP_NAMES", Kind.WORDS, None, "The accounting groups; `a.b` is a subgroup of `a`."),
    Knob("GROUP_MEMBERS_<GROUP>", Kind.WORDS, None, "The users who may charge a group; * is all."),
    Knob("ACCOUNTING_SUPER_USERS", Kind.WORDS, None, "The users who may charge any group or name."),
    Knob("GROUP_QUOTA_<GROUP>", Kind.REAL, None, "A group's quota, in slot weight."),
    Knob(
        "GROUP_QUOTA_DYNAMIC_<GROUP>",
        Kind.REAL,
        None,
        "A group's quota, as a fraction of its parent's.",
    ),
    Knob("GROUP_ACCEPT_SURPLUS", Kind.BOOLEAN, "false", "Whether groups may borrow unused quota."),
    Knob("GROUP_ACCEPT_SURPLUS_<GROUP>", Kind.BOOLEAN, None, "Overrides GROUP_ACCEPT_SURPLUS."),
    Knob("GROUP_PRIO_FACTOR_<GROUP>", Kind.REAL, None, "The priority factor of a group's users."),
    Knob("<NAME>_LIMIT", Kind.REAL, None, "The size of the concurrency limit NAME."),
    Knob("CONCURRENCY_LIMIT_DEFAULT", Kind.REAL, None, "The size of an unset concurrency limit."),
    Knob("CONCURRENCY_LIMIT_DEFAULT_<SET>", Kind.REAL, None, "The size of an unset limit SET.X."),
)
