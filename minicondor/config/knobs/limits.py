"""Limits and sandboxes"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob(
        "CGROUP_MEMORY_LIMIT_POLICY",
        Kind.TEXT,
        "hard",
        "`hard` holds a job that outgrows its slot's memory; `none` lets it run.",
    ),
    Knob("JOB_SWAP_LIMIT", Kind.INTEGER, "0", "MiB of swap that a job may use beyond its memory."),
    Knob("JOB_CPU_CAP", Kind.BOOLEAN, "false", "Keep a job to its cores even on an idle machine."),
    Knob(
        "JOB_PROCESS_LIMIT",
        Kind.INTEGER,
        "0",
        "The most processes and threads of one job. 0 is no limit.",
    ),
    Knob(
        "STARTD_ENFORCE_DISK_LIMITS",
        Kind.BOOLEAN,
        "false",
        "Hold a job whose sandbox outgrows its slot's disk.",
    ),
    Knob(
        "MOUNT_UNDER_SCRATCH",
        Kind.TEXT,
        None,
        "Folders of which each job gets its own, such as `/tmp, /var/tmp`; `true` means those two.",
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
    Knob("NVIDIA_SMI", Kind.TEXT, "nvidia-smi", "The program that lists GPUs. If empty, none is."),
)
