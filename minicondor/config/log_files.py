"""The names of the files in the LOG folder, which are HTCondor's."""

TRACE_FILES = ("Trace.0", "Trace.1")
LOGGING_DAEMONS = (
    *("master", "collector", "negotiator", "schedd", "shadow", "startd", "starter"),
    "gateway",
)


def log_file(daemon: str) -> str:
    return {"schedd": "SchedLog", "startd": "StartLog"}.get(daemon, f"{daemon.capitalize()}Log")
