"""The names of the files in the LOG folder, which are HTCondor's."""

MESSAGE_LOG = "Messages"
"""One JSON list a line: time, sender, receiver, the message's type, and its job or null."""
LOGGING_DAEMONS = ("master", "collector", "negotiator", "schedd", "shadow", "startd", "starter")


def log_file(daemon: str) -> str:
    return {"schedd": "SchedLog", "startd": "StartLog"}.get(daemon, f"{daemon.capitalize()}Log")
