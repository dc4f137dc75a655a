"""Around a job's run: hooks, checkpoints, Java and what is recorded"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob(
        "<KEYWORD>_HOOK_SHADOW_PREPARE_JOB",
        Kind.TEXT,
        None,
        "A program that runs on the submit host before each run of a job with that `HookKeyword`.",
    ),
    Knob(
        "<KEYWORD>_HOOK_PREPARE_JOB_BEFORE_TRANSFER",
        Kind.TEXT,
        None,
        "One that runs on the execute host, before the inputs arrive.",
    ),
    Knob("<KEYWORD>_HOOK_PREPARE_JOB", Kind.TEXT, None, "One that runs after they have arrived."),
    Knob("<KEYWORD>_HOOK_UPDATE_JOB_INFO", Kind.TEXT, None, "One that runs at each usage update."),
    Knob("<KEYWORD>_HOOK_JOB_EXIT", Kind.TEXT, None, "One that runs when the job has ended."),
    Knob("JOB_HOOK_TIMEOUT", Kind.REAL, "3600", "Seconds after which a hook is killed."),
    Knob("STARTER_JOB_HOOK_KEYWORD", Kind.TEXT, None, "Overrides each job's `HookKeyword`."),
    Knob("STARTER_DEFAULT_JOB_HOOK_KEYWORD", Kind.TEXT, None, "For jobs with no valid one."),
    Knob("SHADOW_JOB_HOOK_KEYWORD", Kind.TEXT, None, "Overrides it on the submit host."),
    Knob("SHADOW_DEFAULT_JOB_HOOK_KEYWORD", Kind.TEXT, None, "The default on the submit host."),
    Knob(
        "SCHEDD_ENVIRONMENT",
        Kind.TEXT,
        None,
        "More variables for hooks on the submit host, written as `A=1 B='x y'`.",
    ),
    Knob(
        "CHECK_REACTIVATE_AFTER_CHECKPOINT",
        Kind.BOOLEAN,
        "true",
        "Whether a job leaves its slot after a checkpoint, if the claim would take no new job.",
    ),
    Knob(
        "MAX_QUICK_CHECKPOINTS",
        Kind.INTEGER,
        "50",
        "A job is held after so many checkpoints in a row with under a second between them; 0 "
        "for no limit.",
    ),
    Knob(
        "SHADOW_CHECKPROXY_INTERVAL",
        Kind.REAL,
        "600",
        "Seconds between the copies of its X.509 proxy that a running job gets.",
    ),
    Knob("JAVA", Kind.TEXT, "java", "The program that runs jobs of the java universe."),
    Knob("JAVA_EXTRA_ARGUMENTS", Kind.TEXT, None, "Its first arguments."),
    Knob("JAVA_CLASSPATH_DEFAULT", Kind.WORDS, None, "What each job's class path begins with."),
    Knob(
        "SYSTEM_JOB_MACHINE_ATTRS",
        Kind.WORDS,
        None,
        "Slot attributes that each job records as `MachineAttrNAME0`.",
    ),
    Knob(
        "SYSTEM_JOB_MACHINE_ATTRS_HISTORY_LENGTH",
        Kind.INTEGER,
        "1",
        "For how many runs it keeps them.",
    ),
)
