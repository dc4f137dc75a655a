"""The grid universe and the job router"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob(
        "GRIDMANAGER_JOB_PROBE_INTERVAL",
        Kind.REAL,
        "5",
        "Seconds between a grid manager's questions to a resource about its jobs.",
    ),
    Knob(
        "GRIDMANAGER_SLURM_CONF",
        Kind.TEXT,
        "",
        "The `slurm.conf` for Slurm's commands, if it is not in its usual place.",
    ),
    Knob("JOB_ROUTER_ROUTE_NAMES", Kind.WORDS, None, "The routes, in order."),
    Knob("JOB_ROUTER_ROUTE_<NAME>", Kind.TEXT, None, "A route: a transform with a `GridResource`."),
    Knob("JOB_ROUTER_POLLING_PERIOD", Kind.REAL, "10", "Seconds between the job router's polls."),
    Knob(
        "JOB_ROUTER_SOURCE_JOB_CONSTRAINT",
        Kind.EXPRESSION,
        None,
        "If set, only jobs for which it is true are routed.",
    ),
)
