"""Running jobs: limits and sandboxes"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob(
        "CGROUP_MEMORY_LIMIT_POLICY",
        Kind.TEXT,
        "hard",
        "`hard` holds a job that exceeds its slot's memory; `none` lets it run.",
    ),
    Knob("JOB_SWAP_LIMIT", Kind.INTEGER, "0", "MiB of swap that a job may use beyond its memory."),
    Knob("ASSIGN_CPU_AFFINITY", Kind.BOOLEAN, "false", "Bind each job to cores of its own."),
    Knob("JOB_CPU_CAP", Kind.BOOLEAN, "false", "Limit a job to its cores even on an idle machine."),
    Knob(
        "JOB_PROCESS_LIMIT",
        Kind.INTEGER,
        "0",
        "Maximum processes and threads of one job. 0 is no limit.",
    ),
    Knob(
        "STARTD_ENFORCE_DISK_LIMITS",
        Kind.BOOLEAN,
        "false",
        "Hold a job whose sandbox exceeds its slot's disk space.",
    ),
    Knob(
        "MOUNT_UNDER_SCRATCH",
        Kind.TEXT,
        None,
        "Folders that are private to each job. `true` means `/tmp, /var/tmp`.",
    ),
    Knob(
        "MOUNT_PRIVATE_DEV_SHM",
        Kind.BOOLEAN,
        "true",
        "Whether `MOUNT_UNDER_SCRATCH`, when it is set, also covers /dev/shm.",
    ),
    Knob(
        "USER_JOB_WRAPPER",
        Kind.TEXT,
        None,
        "A program that is given each job's command line, and must `exec` it.",
    ),
    Knob("ENABLE_SSH_TO_JOB", Kind.EXPRESSION, "true", "Which jobs `mc_ssh_to_job` may enter."),
    Knob(
        "INTERACTIVE_JOB_TIMEOUT",
        Kind.REAL,
        "180",
        "Seconds that an interactive job waits for its user to connect.",
    ),
    Knob(
        "NVIDIA_SMI",
        Kind.TEXT,
        "nvidia-smi",
        "The program that detects GPUs. Empty turns detection off.",
    ),
    Knob(
        "BASE_CGROUP",
        Kind.TEXT,
        "minicondor",
        "The prefix of the pool's cgroup names. If empty, jobs are tracked without cgroups.",
    ),
    Knob(
        "CLAIMS_PER_PROCESS",
        Kind.INTEGER,
        "500",
        "The most claims that one shadow or starter process serves. HTCondor's picture is 1.",
    ),
    Knob("STARTER_UPDATE_INTERVAL", Kind.REAL, "300", "Seconds between reports of a job's usage."),
)
