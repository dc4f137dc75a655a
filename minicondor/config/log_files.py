"""The names of the files in the LOG folder, which are HTCondor's."""

TRACE_FILES = ("Trace.0", "Trace.1")
LOGGING_DAEMONS = (
    *("master", "collector", "negotiator", "schedd", "shadow", "startd", "starter"),
    *("gateway", "gridmanager", "job_router", "event_publisher", "public_files"),
)


def log_file(daemon: str) -> str:
    name = {"schedd": "Sched", "startd": "Start"}.get(daemon, daemon.title().replace("_", ""))
    return f"{name}Log"
