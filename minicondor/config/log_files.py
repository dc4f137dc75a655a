"""The names of the files in the LOG folder, which are HTCondor's."""

TRACE_FILES = ("Trace.0", "Trace.1")
LOGGING_DAEMONS = (
    *("master", "collector", "negotiator", "schedd", "shadow", "startd", "starter"),
    *("gateway", "gridmanager", "job_router"),
)


def log_file(daemon: str) -> str:
    return {"schedd": "SchedLog", "startd": "StartLog", "job_router": "JobRouterLog"}.get(
        daemon, f"{daemon.capitalize()}Log"
    )
