"""Daemons and their logs"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob(
        "DAEMON_LIST",
        Kind.WORDS,
        "MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD",
        "The daemons that the master runs on this host.",
    ),
    Knob("NETWORK_INTERFACE", Kind.TEXT, "127.0.0.1", "The IP address that daemons listen on."),
    Knob("CONDOR_HOST", Kind.TEXT, None, "The central manager, as HOST or HOST:PORT."),
    Knob(
        "COLLECTOR_HOST",
        Kind.TEXT,
        "$(CONDOR_HOST)",
        "The collector, as HOST[:PORT] (port 9618). Unset: this host's own, on any free port.",
    ),
    Knob("UPDATE_INTERVAL", Kind.REAL, "300", "Seconds between renewals of an unchanged ad."),
    Knob("CLASSAD_LIFETIME", Kind.REAL, "900", "Seconds until an ad expires in the collector."),
    Knob(
        "NOT_RESPONDING_TIMEOUT",
        Kind.REAL,
        "120",
        "Seconds without a keep-alive after which a process is killed as hung.",
    ),
    Knob(
        "MASTER_BACKOFF_CONSTANT",
        Kind.REAL,
        "0",
        "Restart delay in seconds after n recent crashes: this + (factor^n - 1)/10.",
    ),
    Knob(
        "MASTER_BACKOFF_FACTOR", Kind.REAL, "2", "The factor in MASTER_BACKOFF_CONSTANT's formula."
    ),
    Knob("MASTER_BACKOFF_CEILING", Kind.REAL, "30", "The maximum restart delay, in seconds."),
    Knob("MASTER_RECOVER_FACTOR", Kind.REAL, "10", "Seconds of uptime that reset the crash count."),
    Knob(
        "SHUTDOWN_GRACEFUL_TIMEOUT",
        Kind.REAL,
        "1800",
        "Maximum seconds that a stopping pool waits for jobs, whatever their vacate time.",
    ),
    Knob("DAEMON_SHUTDOWN", Kind.EXPRESSION, None, "A daemon stops once this is true of its ad."),
    Knob("DAEMON_SHUTDOWN_FAST", Kind.EXPRESSION, None, "Another name for DAEMON_SHUTDOWN."),
    Knob("ENABLE_RUNTIME_CONFIG", Kind.BOOLEAN, "false", "Whether `mc_config_val -rset` works."),
    Knob("ENABLE_PERSISTENT_CONFIG", Kind.BOOLEAN, "false", "Whether `mc_config_val -set` works."),
    Knob(
        "SETTABLE_ATTRS_ADMINISTRATOR",
        Kind.WORDS,
        None,
        "The knobs that those two may change. `*` stands for any text.",
    ),
    Knob(
        "MAX_DEFAULT_LOG",
        Kind.INTEGER,
        "10000000",
        "The size in bytes at which a daemon's log is renamed to NAME.old.",
    ),
    Knob(
        "MAX_TRACE_LOG",
        Kind.INTEGER,
        "64000000",
        "Bytes of trace that a host keeps. At the limit the older half is deleted; 0 turns it off.",
    ),
)
