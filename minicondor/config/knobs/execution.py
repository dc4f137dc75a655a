"""Running jobs"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob(
        "BASE_CGROUP",
        Kind.TEXT,
        "minicondor",
        "How the names of our cgroups begin. If empty, jobs are tracked without cgroups.",
    ),
    Knob("STARTER_UPDATE_INTERVAL", Kind.REAL, "300", "Seconds between reports of a job's usage."),
)
