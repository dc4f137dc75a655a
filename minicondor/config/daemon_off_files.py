"""The files that say why a daemon of this host is not running."""

from pathlib import Path

from minicondor.config.values import Config


def off_command_file(config: Config, daemon: str) -> Path:
    """Holds the administrator's order that turned the daemon off, until `mc_on`."""
    return config.path("SPOOL") / f"{daemon}.off"


def clean_exit_file(config: Config, daemon: str) -> Path:
    """Tells the master that the daemon ended on purpose."""
    return config.path("SPOOL") / f"{daemon}.left"


def reconfig_file(config: Config, daemon: str) -> Path:
    """Asks the master to read the configuration before it starts the daemon again."""
    return config.path("SPOOL") / f"{daemon}.reconfig"
